"""ROS 2 bags: reading, rewriting and writing them."""
