"""The census of Catagolue's soups, in which every soup is counted whether or not it settles."""
