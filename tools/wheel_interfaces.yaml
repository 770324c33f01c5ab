# The layouts of interfaces that the ROS wheels lack, with only the constants that are used.
# Fields are separated by commas; a type of the same package needs no package name.
tf2_msgs:
  msg/TFMessage: geometry_msgs/TransformStamped[] transforms
vision_msgs:
  msg/BoundingBox2D: Pose2D center, float64 size_x, float64 size_y
  msg/Classification: std_msgs/Header header, ObjectHypothesis[] results
  msg/Detection2D: std_msgs/Header header, ObjectHypothesisWithPose[] results, BoundingBox2D bbox,
    string id
  msg/Detection2DArray: std_msgs/Header header, Detection2D[] detections
  msg/ObjectHypothesis: string class_id, float64 score
  msg/ObjectHypothesisWithPose: ObjectHypothesis hypothesis, geometry_msgs/PoseWithCovariance pose
  msg/Point2D: float64 x, float64 y
  msg/Pose2D: Point2D position, float64 theta
nav2_msgs:
  action/NavigateToPose: geometry_msgs/PoseStamped pose, string behavior_tree, ---,
    uint16 error_code, string error_msg, ---, geometry_msgs/PoseStamped current_pose,
    builtin_interfaces/Duration navigation_time,
    builtin_interfaces/Duration estimated_time_remaining, int16 number_of_recoveries,
    float32 distance_remaining
object_recognition_msgs:
  msg/ObjectType: string key, string db
octomap_msgs:
  msg/Octomap: std_msgs/Header header, bool binary, string id, float64 resolution, int8[] data
  msg/OctomapWithPose: std_msgs/Header header, geometry_msgs/Pose origin, Octomap octomap
moveit_msgs:
  action/MoveGroup: MotionPlanRequest request, PlanningOptions planning_options, ---,
    MoveItErrorCodes error_code, RobotState trajectory_start, RobotTrajectory planned_trajectory,
    RobotTrajectory executed_trajectory, float64 planning_time, ---, string state
  msg/AllowedCollisionEntry: bool[] enabled
  msg/AllowedCollisionMatrix: string[] entry_names, AllowedCollisionEntry[] entry_values,
    string[] default_entry_names, bool[] default_entry_values
  msg/AttachedCollisionObject: string link_name, CollisionObject object, string[] touch_links,
    trajectory_msgs/JointTrajectory detach_posture, float64 weight
  msg/BoundingVolume: shape_msgs/SolidPrimitive[] primitives, geometry_msgs/Pose[] primitive_poses,
    shape_msgs/Mesh[] meshes, geometry_msgs/Pose[] mesh_poses
  msg/CartesianPoint: geometry_msgs/Pose pose, geometry_msgs/Twist velocity,
    geometry_msgs/Accel acceleration
  msg/CartesianTrajectory: std_msgs/Header header, string tracked_frame,
    CartesianTrajectoryPoint[] points
  msg/CartesianTrajectoryPoint: CartesianPoint point, builtin_interfaces/Duration time_from_start
  msg/CollisionObject: std_msgs/Header header, geometry_msgs/Pose pose, string id,
    object_recognition_msgs/ObjectType type, shape_msgs/SolidPrimitive[] primitives,
    geometry_msgs/Pose[] primitive_poses, shape_msgs/Mesh[] meshes, geometry_msgs/Pose[] mesh_poses,
    shape_msgs/Plane[] planes, geometry_msgs/Pose[] plane_poses, string[] subframe_names,
    geometry_msgs/Pose[] subframe_poses, byte operation
  msg/Constraints: string name, JointConstraint[] joint_constraints,
    PositionConstraint[] position_constraints, OrientationConstraint[] orientation_constraints,
    VisibilityConstraint[] visibility_constraints
  msg/GenericTrajectory: std_msgs/Header header, trajectory_msgs/JointTrajectory[] joint_trajectory,
    CartesianTrajectory[] cartesian_trajectory
  msg/JointConstraint: string joint_name, float64 position, float64 tolerance_above,
    float64 tolerance_below, float64 weight
  msg/LinkPadding: string link_name, float64 padding
  msg/LinkScale: string link_name, float64 scale
  msg/MotionPlanRequest: WorkspaceParameters workspace_parameters, RobotState start_state,
    Constraints[] goal_constraints, Constraints path_constraints,
    TrajectoryConstraints trajectory_constraints, GenericTrajectory[] reference_trajectories,
    string pipeline_id, string planner_id, string group_name, int32 num_planning_attempts,
    float64 allowed_planning_time, float64 max_velocity_scaling_factor,
    float64 max_acceleration_scaling_factor, string cartesian_speed_limited_link,
    float64 max_cartesian_speed
  msg/MoveItErrorCodes: int32 val, int32 SUCCESS=1, int32 FAILURE=99999, int32 PLANNING_FAILED=-1,
    int32 INVALID_MOTION_PLAN=-2, int32 MOTION_PLAN_INVALIDATED_BY_ENVIRONMENT_CHANGE=-3,
    int32 CONTROL_FAILED=-4, int32 TIMED_OUT=-6, int32 PREEMPTED=-7, int32 GOAL_IN_COLLISION=-12,
    int32 GOAL_VIOLATES_PATH_CONSTRAINTS=-13, int32 GOAL_CONSTRAINTS_VIOLATED=-14,
    int32 GOAL_STATE_INVALID=-27, int32 INVALID_GROUP_NAME=-15, int32 NO_IK_SOLUTION=-31,
    string message, string source
  msg/ObjectColor: string id, std_msgs/ColorRGBA color
  msg/OrientationConstraint: std_msgs/Header header, geometry_msgs/Quaternion orientation,
    string link_name, float64 absolute_x_axis_tolerance, float64 absolute_y_axis_tolerance,
    float64 absolute_z_axis_tolerance, uint8 parameterization, uint8 ROTATION_VECTOR=1,
    float64 weight
  msg/PlanningOptions: PlanningScene planning_scene_diff, bool plan_only, bool look_around,
    int32 look_around_attempts, float64 max_safe_execution_cost, bool replan, int32 replan_attempts,
    float64 replan_delay
  msg/PlanningScene: string name, RobotState robot_state, string robot_model_name,
    geometry_msgs/TransformStamped[] fixed_frame_transforms,
    AllowedCollisionMatrix allowed_collision_matrix, LinkPadding[] link_padding,
    LinkScale[] link_scale, ObjectColor[] object_colors, PlanningSceneWorld world, bool is_diff
  msg/PlanningSceneWorld: CollisionObject[] collision_objects, octomap_msgs/OctomapWithPose octomap
  msg/PositionConstraint: std_msgs/Header header, string link_name,
    geometry_msgs/Vector3 target_point_offset, BoundingVolume constraint_region, float64 weight
  msg/RobotState: sensor_msgs/JointState joint_state,
    sensor_msgs/MultiDOFJointState multi_dof_joint_state,
    AttachedCollisionObject[] attached_collision_objects, bool is_diff
  msg/RobotTrajectory: trajectory_msgs/JointTrajectory joint_trajectory,
    trajectory_msgs/MultiDOFJointTrajectory multi_dof_joint_trajectory
  msg/TrajectoryConstraints: Constraints[] constraints
  msg/VisibilityConstraint: float64 target_radius, geometry_msgs/PoseStamped target_pose,
    int32 cone_sides, geometry_msgs/PoseStamped sensor_pose, float64 max_view_angle,
    float64 max_range_angle, uint8 sensor_view_direction, float64 weight
  msg/WorkspaceParameters: std_msgs/Header header, geometry_msgs/Vector3 min_corner,
    geometry_msgs/Vector3 max_corner
  srv/ServoCommandType: int8 TWIST=1, int8 command_type, ---, bool success
