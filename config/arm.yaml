# A camera on an arm that MoveIt plans for.
/**/active_vision:
  ros__parameters:
    mover: moveit
    planning_group: arm
    controlled_frame: tool0  # a link of the robot's model that the camera is fixed to
    speed_scaling: 0.1
