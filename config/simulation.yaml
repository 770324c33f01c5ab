# docs/parameters.md lists every parameter.
/**/splat_camera:
  ros__parameters:
    rate_hz: 10.0
    speed_m_s: 1.5
    turn_deg_s: 180.0
/**/active_vision:
  ros__parameters:
    mover: move_camera
/**/canonicalizer:
  ros__parameters:
    preset: default
