"""Times every feature through Python, the CLI and ROS, beside the paper's method and its floor."""
