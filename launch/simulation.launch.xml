<launch>
  <arg name="scene" default="room" description="room, a scene description or a splat file"/>
  <arg name="config" default="$(find-pkg-share focal_ros)/config/simulation.yaml"
       description="Parameter file of all three nodes"/>
  <arg name="canonicalizer" default="true" description="Also run the canonicalizer on the images"/>
  <arg name="rviz" default="false" description="Show the search in RViz"/>
  <arg name="tf" default="/tf" description="`tf` keeps it in the namespace"/>
  <arg name="tf_static" default="/tf_static" description="The same for static transforms"/>

  <node pkg="focal_ros" exec="splat_camera" name="splat_camera" output="screen">
    <param from="$(var config)"/>
    <remap from="/tf" to="$(var tf)"/>
    <remap from="/tf_static" to="$(var tf_static)"/>
    <param name="scene" value="$(var scene)"/>
  </node>
  <node pkg="focal_ros" exec="active_vision" name="active_vision" output="screen">
    <param from="$(var config)"/>
    <remap from="/tf" to="$(var tf)"/>
    <remap from="/tf_static" to="$(var tf_static)"/>
    <param name="scene" value="$(var scene)"/>
  </node>
  <node pkg="focal_ros" exec="canonicalizer" name="canonicalizer" output="screen"
        if="$(var canonicalizer)">
    <param from="$(var config)"/>
    <remap from="/tf" to="$(var tf)"/>
    <remap from="/tf_static" to="$(var tf_static)"/>
  </node>
  <node pkg="rviz2" exec="rviz2" if="$(var rviz)"
        args="-d $(find-pkg-share focal_ros)/config/search.rviz"/>
</launch>
