# Three objects on a table, for an arm or a pan-tilt head.
version: 1
up: z
camera: {position: [1.2, 0, 1.2], look_at: [0, 0, 0.85]}
parts:
  - {builtin: empty room}
  - {builtin: table}
  - {builtin: teapot, name: teapot, position: [0.05, -0.35, 0.74], rpy_deg: [0, 0, 20]}
  - {builtin: coffee mug, name: coffee mug, position: [0.15, 0.05, 0.74]}
  - {builtin: table lamp, name: table lamp, scale: 0.8, position: [-0.1, 0.38, 0.74]}
