# The built-in room, which the name `room` also loads. Copy this file to add your own objects:
#
#   - {file: boot.ply, name: boot, up: -y, scale: 0.4, anchor: base, position: [1.8, -0.35, 0.74]}
version: 1
up: z
parts:
  - builtin: room
