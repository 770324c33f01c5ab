"""Active vision: moving a camera, real or simulated, to the view of lowest energy."""
