"""One reader a file format. Each returns `Gaussians` in the axes of a PLY file."""
