"""Where the camera goes next."""
