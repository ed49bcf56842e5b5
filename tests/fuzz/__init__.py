"""Makes the inputs that the fuzz targets start from."""
