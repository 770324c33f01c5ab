# A MoveCamera server. wheeled_base.yaml, arm.yaml and head.yaml are for other robots.
/**/active_vision:
  ros__parameters:
    mover: move_camera
