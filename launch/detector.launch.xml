<!-- DETR behind the canonicalizer, while the simulated camera rolls. Watch `image_boxes`. -->
<launch>
  <arg name="step_deg" default="90.0" description="How far the camera rolls each time"/>
  <arg name="transforms" default="rotation" description="`roll` follows steps of any angle"/>
  <arg name="save" default="" description="A file that gets the latest picture with its boxes"/>

  <node pkg="focal_ros" exec="splat_camera" output="screen">
    <param name="position" value="[-0.6, 0.0, 1.3]"/>
    <param name="look_at" value="[2.0, 0.0, 0.8]"/>
    <param name="fov_deg" value="85.0"/>
    <param name="rate_hz" value="10.0"/>
  </node>
  <node pkg="focal_ros" exec="roll_camera" output="screen">
    <param name="step_deg" value="$(var step_deg)" type="float"/>
  </node>
  <node pkg="focal_ros" exec="canonicalizer" output="screen">
    <param name="transforms" value="$(var transforms)"/>
    <param name="top_k" value="0"/>
  </node>
  <!-- These two remaps are all that an existing detector needs. -->
  <node pkg="focal_ros" exec="detr_detector" output="screen">
    <remap from="image" to="canonical/image"/>
    <remap from="detections" to="canonical/detections"/>
  </node>
  <node pkg="focal_ros" exec="draw_boxes" output="screen">
    <param name="save" value="$(var save)" type="str"/>
  </node>
</launch>
