# A camera on a pan-tilt head. Send goals with `free_axes: [yaw, pitch]`.
/**/active_vision:
  ros__parameters:
    mover: pan_tilt
    head_frame: head_base_link  # does not turn with the head; its z is the pan axis
    pan_joint: pan
    tilt_joint: tilt
    pan_positive: left
    tilt_positive: down
    pan_limits_rad: [-1.5, 1.5]
    tilt_limits_rad: [-0.5, 0.8]
