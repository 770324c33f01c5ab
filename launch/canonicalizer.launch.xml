<launch>
  <arg name="image" default="image" description="The camera's image topic"/>
  <arg name="camera_info" default="camera_info" description="Its calibration"/>
  <arg name="depth" default="depth" description="Its registered depth, if it has one"/>
  <arg name="config" default="$(find-pkg-share focal_ros)/config/canonicalizer.yaml"
       description="Parameter file"/>
  <arg name="use_sim_time" default="false" description="Follow /clock"/>

  <node pkg="focal_ros" exec="canonicalizer" name="canonicalizer" output="screen">
    <param from="$(var config)"/>
    <param name="use_sim_time" value="$(var use_sim_time)"/>
    <remap from="image" to="$(var image)"/>
    <remap from="camera_info" to="$(var camera_info)"/>
    <remap from="depth" to="$(var depth)"/>
  </node>
</launch>
