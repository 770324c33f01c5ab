"""Images in and out: ROS encodings, files, videos and bags. Nothing here needs rclpy."""
