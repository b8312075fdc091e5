[M2] (gpulife 0.1.0)
#R B2-a/S12:P21,9
#G 3
#N Sample
#O Renée
#C A comment with ! and 3o$ in it
.*$
$$$$$*****.*$
$$$$$.*******$$...*.*$
4 3 2 1 0
