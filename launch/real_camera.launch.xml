<launch>
  <arg name="config" default="$(find-pkg-share focal_ros)/config/real_camera.yaml"
       description="Parameter file, which chooses the mover"/>
  <arg name="image" default="image" description="The camera's image topic"/>
  <arg name="camera_info" default="camera_info" description="Its calibration"/>
  <arg name="depth" default="depth" description="Its registered depth, if it has one"/>
  <arg name="goal_pose" default="goal_pose" description="pose mover: the controller's topic"/>
  <arg name="joint_trajectory" default="joint_trajectory"
       description="pan_tilt mover: the controller's topic"/>
  <arg name="joint_states" default="joint_states" description="pan_tilt mover: the joints' state"/>
  <arg name="delta_twist_cmds" default="servo_node/delta_twist_cmds"
       description="servo mover: Servo's twist topic"/>
  <arg name="switch_command_type" default="servo_node/switch_command_type"
       description="servo mover: Servo's service"/>
  <arg name="trajectory_execution_event" default="trajectory_execution_event"
       description="moveit mover: the topic that stops move_group"/>
  <arg name="tf" default="/tf" description="`tf` keeps it in the namespace"/>
  <arg name="tf_static" default="/tf_static" description="The same for static transforms"/>
  <arg name="namespace" default="" description="Of the node, and so of its relative topics"/>
  <arg name="use_sim_time" default="false" description="Follow /clock"/>

  <node pkg="focal_ros" exec="active_vision" name="active_vision" namespace="$(var namespace)"
        output="screen">
    <param from="$(var config)"/>
    <param name="use_sim_time" value="$(var use_sim_time)"/>
    <remap from="image" to="$(var image)"/>
    <remap from="camera_info" to="$(var camera_info)"/>
    <remap from="depth" to="$(var depth)"/>
    <remap from="goal_pose" to="$(var goal_pose)"/>
    <remap from="joint_trajectory" to="$(var joint_trajectory)"/>
    <remap from="joint_states" to="$(var joint_states)"/>
    <remap from="servo_node/delta_twist_cmds" to="$(var delta_twist_cmds)"/>
    <remap from="servo_node/switch_command_type" to="$(var switch_command_type)"/>
    <remap from="trajectory_execution_event" to="$(var trajectory_execution_event)"/>
    <remap from="/tf" to="$(var tf)"/>
    <remap from="/tf_static" to="$(var tf_static)"/>
  </node>
</launch>
