<?xml version="1.0" encoding="UTF-8"?>
<!--
For a camera driver and the nodes alike, where they share /dev/shm and sockets cannot be enlarged.
Fast DDS's stock shared-memory segment, 512 kB, is smaller than one VGA frame, so a best-effort
sender overwrites each frame while sending it.
-->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_shm</transport_id>
      <type>SHM</type>
      <segment_size>67108864</segment_size>
      <port_queue_capacity>4096</port_queue_capacity>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="focal_ros" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>large_shm</transport_id>
      </userTransports>
    </rtps>
  </participant>
</profiles>
