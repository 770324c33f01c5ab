# A starting point: copy it and pass it as `config:=`. docs/robot.md has one for each mover.
/**/active_vision:
  ros__parameters:
    mover: move_camera  # or pose, pan_tilt
    move_action: move_camera
    position_tolerance_m: 0.05
    orientation_tolerance_rad: 0.05
