# A camera on a base that Nav2 drives. Send goals with `free_axes: [x, 'y', yaw]`.
/**/active_vision:
  ros__parameters:
    mover: nav2
    controlled_frame: base_link  # Nav2's robot_base_frame
    # Keep both above the goal checker's tolerances, which are 0.25 in Nav2's own config.
    position_tolerance_m: 0.35
    orientation_tolerance_rad: 0.35
