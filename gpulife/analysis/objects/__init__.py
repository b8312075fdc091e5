"""Still lifes, oscillators and spaceships: finding them among cells, and naming them."""
