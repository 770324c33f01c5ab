<launch>
  <arg name="image" default="image" description="The camera's image topic"/>
  <arg name="camera_info" default="camera_info" description="Its calibration"/>
  <arg name="depth" default="depth" description="Its registered depth, if it has one"/>
  <arg name="imu" default="imu" description="Its IMU, for use_imu"/>
  <arg name="detections" default="detections" description="Boxes in the camera's own pixels"/>
  <arg name="config" default="$(find-pkg-share focal_ros)/config/canonicalizer.yaml"
       description="Parameter file"/>
  <arg name="tf" default="/tf" description="`tf` keeps it in the namespace"/>
  <arg name="tf_static" default="/tf_static" description="The same for static transforms"/>
  <arg name="diagnostics" default="/diagnostics" description="Where the node reports its health"/>
  <arg name="canonical_frames" default="/canonical_frames"
       description="Where the nodes on one TF tree agree on frame names"/>
  <arg name="namespace" default="" description="Of the node, and so of its relative topics"/>
  <arg name="use_sim_time" default="false" description="Follow /clock"/>

  <node pkg="focal_ros" exec="canonicalizer" name="canonicalizer" namespace="$(var namespace)"
        output="screen">
    <param from="$(var config)"/>
    <param name="use_sim_time" value="$(var use_sim_time)"/>
    <remap from="image" to="$(var image)"/>
    <remap from="camera_info" to="$(var camera_info)"/>
    <remap from="depth" to="$(var depth)"/>
    <remap from="imu" to="$(var imu)"/>
    <remap from="detections" to="$(var detections)"/>
    <remap from="/tf" to="$(var tf)"/>
    <remap from="/tf_static" to="$(var tf_static)"/>
    <remap from="/diagnostics" to="$(var diagnostics)"/>
    <remap from="/canonical_frames" to="$(var canonical_frames)"/>
  </node>
</launch>
