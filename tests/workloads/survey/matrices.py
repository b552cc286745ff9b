"""Products, a solution, a transform and a sort."""

import numpy

matrix = numpy.random.rand(700, 700)
for _ in range(10):
    matrix @ matrix
    matrix.astype("f") @ matrix.astype("f")
    numpy.linalg.solve(matrix, matrix)
    numpy.sort(numpy.fft.fft2(matrix).real)
