<?xml version="1.0"?>
<!-- A humanoid of 27 joints, 1.63 m tall. At zero it stands straight with its arms down, facing
     along x, with its soles 0.92 m below the pelvis. Each link has the inertia of its shape. -->
<robot name="humanoid">
  <material name="grey"><color rgba="0.75 0.77 0.8 1"/></material>
  <material name="blue"><color rgba="0.15 0.4 0.7 1"/></material>

  <link name="pelvis">
    <inertial>
      <origin xyz="0 0 0"/><mass value="7"/>
      <inertia ixx="0.042" ixy="0" ixz="0" iyy="0.02333" iyz="0" izz="0.04853"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0"/><geometry><box size="0.16 0.24 0.12"/></geometry>
      <material name="blue"/>
    </visual>
    <collision>
      <origin xyz="0 0 0"/><geometry><box size="0.16 0.24 0.12"/></geometry>
    </collision>
  </link>

  <joint name="left_hip_yaw" type="revolute">
    <parent link="pelvis"/><child link="left_hip_yaw_link"/>
    <origin xyz="0 0.1 -0.1"/><axis xyz="0 0 1"/>
    <limit lower="-0.6" upper="1.0" velocity="8" effort="90"/>
  </joint>
  <link name="left_hip_yaw_link">
    <inertial>
      <origin xyz="0 0 0"/><mass value="0.8"/>
      <inertia ixx="0.000288" ixy="0" ixz="0" iyy="0.000288" iyz="0" izz="0.000288"/>
    </inertial>
  </link>

  <joint name="left_hip_roll" type="revolute">
    <parent link="left_hip_yaw_link"/><child link="left_hip_roll_link"/>
    <origin xyz="0 0 0"/><axis xyz="1 0 0"/>
    <limit lower="-0.45" upper="0.9" velocity="8" effort="140"/>
  </joint>
  <link name="left_hip_roll_link">
    <inertial>
      <origin xyz="0 0 0"/><mass value="0.8"/>
      <inertia ixx="0.000288" ixy="0" ixz="0" iyy="0.000288" iyz="0" izz="0.000288"/>
    </inertial>
  </link>

  <joint name="left_hip_pitch" type="revolute">
    <parent link="left_hip_roll_link"/><child link="left_thigh"/>
    <origin xyz="0 0 0"/><axis xyz="0 1 0"/>
    <limit lower="-2.1" upper="0.6" velocity="8" effort="180"/>
  </joint>
  <link name="left_thigh">
    <inertial>
      <origin xyz="0 0 -0.19"/><mass value="5"/>
      <inertia ixx="0.05267" ixy="0" ixz="0" iyy="0.05267" iyz="0" izz="0.009"/>
    </inertial>
    <visual>
      <origin xyz="0 0 -0.19"/><geometry><cylinder radius="0.06" length="0.34"/></geometry>
      <material name="grey"/>
    </visual>
    <collision>
      <origin xyz="0 0 -0.19"/><geometry><cylinder radius="0.06" length="0.34"/></geometry>
    </collision>
  </link>

  <joint name="left_knee" type="revolute">
    <parent link="left_thigh"/><child link="left_shin"/>
    <origin xyz="0 0 -0.38"/><axis xyz="0 1 0"/>
    <limit lower="-0.05" upper="2.4" velocity="10" effort="220"/>
  </joint>
  <link name="left_shin">
    <inertial>
      <origin xyz="0 0 -0.18"/><mass value="2.8"/>
      <inertia ixx="0.02531" ixy="0" ixz="0" iyy="0.02531" iyz="0" izz="0.002835"/>
    </inertial>
    <visual>
      <origin xyz="0 0 -0.18"/><geometry><cylinder radius="0.045" length="0.32"/></geometry>
      <material name="grey"/>
    </visual>
    <collision>
      <origin xyz="0 0 -0.18"/><geometry><cylinder radius="0.045" length="0.32"/></geometry>
    </collision>
  </link>

  <joint name="left_ankle_pitch" type="revolute">
    <parent link="left_shin"/><child link="left_ankle_link"/>
    <origin xyz="0 0 -0.38"/><axis xyz="0 1 0"/>
    <limit lower="-1.0" upper="0.7" velocity="8" effort="110"/>
  </joint>
  <link name="left_ankle_link">
    <inertial>
      <origin xyz="0 0 0"/><mass value="0.3"/>
      <inertia ixx="0.000108" ixy="0" ixz="0" iyy="0.000108" iyz="0" izz="0.000108"/>
    </inertial>
  </link>

  <joint name="left_ankle_roll" type="revolute">
    <parent link="left_ankle_link"/><child link="left_foot_link"/>
    <origin xyz="0 0 0"/><axis xyz="1 0 0"/>
    <limit lower="-0.45" upper="0.45" velocity="8" effort="60"/>
  </joint>
  <link name="left_foot_link">
    <inertial>
      <origin xyz="0.03 0 -0.04"/><mass value="0.9"/>
      <inertia ixx="0.00087" ixy="0" ixz="0" iyy="0.00375" iyz="0" izz="0.00438"/>
    </inertial>
    <visual>
      <origin xyz="0.03 0 -0.04"/><geometry><box size="0.22 0.1 0.04"/></geometry>
      <material name="blue"/>
    </visual>
    <collision>
      <origin xyz="0.03 0 -0.04"/><geometry><box size="0.22 0.1 0.04"/></geometry>
    </collision>
  </link>

  <joint name="left_foot_mount" type="fixed">
    <parent link="left_foot_link"/><child link="left_foot"/><origin xyz="0.03 0 -0.06"/>
  </joint>
  <link name="left_foot"/>

  <joint name="right_hip_yaw" type="revolute">
    <parent link="pelvis"/><child link="right_hip_yaw_link"/>
    <origin xyz="0 -0.1 -0.1"/><axis xyz="0 0 1"/>
    <limit lower="-1.0" upper="0.6" velocity="8" effort="90"/>
  </joint>
  <link name="right_hip_yaw_link">
    <inertial>
      <origin xyz="0 0 0"/><mass value="0.8"/>
      <inertia ixx="0.000288" ixy="0" ixz="0" iyy="0.000288" iyz="0" izz="0.000288"/>
    </inertial>
  </link>

  <joint name="right_hip_roll" type="revolute">
    <parent link="right_hip_yaw_link"/><child link="right_hip_roll_link"/>
    <origin xyz="0 0 0"/><axis xyz="1 0 0"/>
    <limit lower="-0.9" upper="0.45" velocity="8" effort="140"/>
  </joint>
  <link name="right_hip_roll_link">
    <inertial>
      <origin xyz="0 0 0"/><mass value="0.8"/>
      <inertia ixx="0.000288" ixy="0" ixz="0" iyy="0.000288" iyz="0" izz="0.000288"/>
    </inertial>
  </link>

  <joint name="right_hip_pitch" type="revolute">
    <parent link="right_hip_roll_link"/><child link="right_thigh"/>
    <origin xyz="0 0 0"/><axis xyz="0 1 0"/>
    <limit lower="-2.1" upper="0.6" velocity="8" effort="180"/>
  </joint>
  <link name="right_thigh">
    <inertial>
      <origin xyz="0 0 -0.19"/><mass value="5"/>
      <inertia ixx="0.05267" ixy="0" ixz="0" iyy="0.05267" iyz="0" izz="0.009"/>
    </inertial>
    <visual>
      <origin xyz="0 0 -0.19"/><geometry><cylinder radius="0.06" length="0.34"/></geometry>
      <material name="grey"/>
    </visual>
    <collision>
      <origin xyz="0 0 -0.19"/><geometry><cylinder radius="0.06" length="0.34"/></geometry>
    </collision>
  </link>

  <joint name="right_knee" type="revolute">
    <parent link="right_thigh"/><child link="right_shin"/>
    <origin xyz="0 0 -0.38"/><axis xyz="0 1 0"/>
    <limit lower="-0.05" upper="2.4" velocity="10" effort="220"/>
  </joint>
  <link name="right_shin">
    <inertial>
      <origin xyz="0 0 -0.18"/><mass value="2.8"/>
      <inertia ixx="0.02531" ixy="0" ixz="0" iyy="0.02531" iyz="0" izz="0.002835"/>
    </inertial>
    <visual>
      <origin xyz="0 0 -0.18"/><geometry><cylinder radius="0.045" length="0.32"/></geometry>
      <material name="grey"/>
    </visual>
    <collision>
      <origin xyz="0 0 -0.18"/><geometry><cylinder radius="0.045" length="0.32"/></geometry>
    </collision>
  </link>

  <joint name="right_ankle_pitch" type="revolute">
    <parent link="right_shin"/><child link="right_ankle_link"/>
    <origin xyz="0 0 -0.38"/><axis xyz="0 1 0"/>
    <limit lower="-1.0" upper="0.7" velocity="8" effort="110"/>
  </joint>
  <link name="right_ankle_link">
    <inertial>
      <origin xyz="0 0 0"/><mass value="0.3"/>
      <inertia ixx="0.000108" ixy="0" ixz="0" iyy="0.000108" iyz="0" izz="0.000108"/>
    </inertial>
  </link>

  <joint name="right_ankle_roll" type="revolute">
    <parent link="right_ankle_link"/><child link="right_foot_link"/>
    <origin xyz="0 0 0"/><axis xyz="1 0 0"/>
    <limit lower="-0.45" upper="0.45" velocity="8" effort="60"/>
  </joint>
  <link name="right_foot_link">
    <inertial>
      <origin xyz="0.03 0 -0.04"/><mass value="0.9"/>
      <inertia ixx="0.00087" ixy="0" ixz="0" iyy="0.00375" iyz="0" izz="0.00438"/>
    </inertial>
    <visual>
      <origin xyz="0.03 0 -0.04"/><geometry><box size="0.22 0.1 0.04"/></geometry>
      <material name="blue"/>
    </visual>
    <collision>
      <origin xyz="0.03 0 -0.04"/><geometry><box size="0.22 0.1 0.04"/></geometry>
    </collision>
  </link>

  <joint name="right_foot_mount" type="fixed">
    <parent link="right_foot_link"/><child link="right_foot"/><origin xyz="0.03 0 -0.06"/>
  </joint>
  <link name="right_foot"/>

  <joint name="waist_yaw" type="revolute">
    <parent link="pelvis"/><child link="waist_link"/>
    <origin xyz="0 0 0.1"/><axis xyz="0 0 1"/>
    <limit lower="-1.3" upper="1.3" velocity="5" effort="120"/>
  </joint>
  <link name="waist_link">
    <inertial>
      <origin xyz="0 0 0"/><mass value="1.5"/>
      <inertia ixx="0.00054" ixy="0" ixz="0" iyy="0.00054" iyz="0" izz="0.00054"/>
    </inertial>
  </link>

  <joint name="waist_pitch" type="revolute">
    <parent link="waist_link"/><child link="torso"/>
    <origin xyz="0 0 0"/><axis xyz="0 1 0"/>
    <limit lower="-0.4" upper="1.2" velocity="5" effort="180"/>
  </joint>
  <link name="torso">
    <inertial>
      <origin xyz="0 0 0.21"/><mass value="15"/>
      <inertia ixx="0.2356" ixy="0" ixz="0" iyy="0.1806" iyz="0" izz="0.1273"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.21"/><geometry><box size="0.17 0.27 0.34"/></geometry>
      <material name="grey"/>
    </visual>
    <collision>
      <origin xyz="0 0 0.21"/><geometry><box size="0.17 0.27 0.34"/></geometry>
    </collision>
  </link>

  <joint name="neck_yaw" type="revolute">
    <parent link="torso"/><child link="head_link"/>
    <origin xyz="0 0 0.42"/><axis xyz="0 0 1"/>
    <limit lower="-1.4" upper="1.4" velocity="6" effort="10"/>
  </joint>
  <link name="head_link">
    <inertial>
      <origin xyz="0 0 0.09"/><mass value="3"/>
      <inertia ixx="0.012" ixy="0" ixz="0" iyy="0.012" iyz="0" izz="0.012"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.09"/><geometry><sphere radius="0.1"/></geometry>
      <material name="blue"/>
    </visual>
    <collision>
      <origin xyz="0 0 0.09"/><geometry><sphere radius="0.1"/></geometry>
    </collision>
  </link>

  <joint name="head_mount" type="fixed">
    <parent link="head_link"/><child link="head"/><origin xyz="0.1 0 0.1"/>
  </joint>
  <link name="head"/>

  <joint name="left_shoulder_pitch" type="revolute">
    <parent link="torso"/><child link="left_shoulder_pitch_link"/>
    <origin xyz="0 0.23 0.34"/><axis xyz="0 1 0"/>
    <limit lower="-3.0" upper="1.0" velocity="7" effort="60"/>
  </joint>
  <link name="left_shoulder_pitch_link">
    <inertial>
      <origin xyz="0 0 0"/><mass value="0.5"/>
      <inertia ixx="0.00018" ixy="0" ixz="0" iyy="0.00018" iyz="0" izz="0.00018"/>
    </inertial>
  </link>

  <joint name="left_shoulder_roll" type="revolute">
    <parent link="left_shoulder_pitch_link"/><child link="left_shoulder_roll_link"/>
    <origin xyz="0 0 0"/><axis xyz="1 0 0"/>
    <limit lower="-0.3" upper="2.6" velocity="7" effort="60"/>
  </joint>
  <link name="left_shoulder_roll_link">
    <inertial>
      <origin xyz="0 0 0"/><mass value="0.5"/>
      <inertia ixx="0.00018" ixy="0" ixz="0" iyy="0.00018" iyz="0" izz="0.00018"/>
    </inertial>
  </link>

  <joint name="left_shoulder_yaw" type="revolute">
    <parent link="left_shoulder_roll_link"/><child link="left_upper_arm"/>
    <origin xyz="0 0 0"/><axis xyz="0 0 1"/>
    <limit lower="-1.6" upper="1.6" velocity="7" effort="30"/>
  </joint>
  <link name="left_upper_arm">
    <inertial>
      <origin xyz="0 0 -0.12"/><mass value="1.6"/>
      <inertia ixx="0.01109" ixy="0" ixz="0" iyy="0.01109" iyz="0" izz="0.00128"/>
    </inertial>
    <visual>
      <origin xyz="0 0 -0.12"/><geometry><cylinder radius="0.04" length="0.28"/></geometry>
      <material name="grey"/>
    </visual>
    <collision>
      <origin xyz="0 0 -0.12"/><geometry><cylinder radius="0.04" length="0.28"/></geometry>
    </collision>
  </link>

  <joint name="left_elbow" type="revolute">
    <parent link="left_upper_arm"/><child link="left_forearm"/>
    <origin xyz="0 0 -0.28"/><axis xyz="0 1 0"/>
    <limit lower="-2.4" upper="0.05" velocity="8" effort="40"/>
  </joint>
  <link name="left_forearm">
    <inertial>
      <origin xyz="0 0 -0.125"/><mass value="1.0"/>
      <inertia ixx="0.003947" ixy="0" ixz="0" iyy="0.003947" iyz="0" izz="0.0005445"/>
    </inertial>
    <visual>
      <origin xyz="0 0 -0.125"/><geometry><cylinder radius="0.033" length="0.21"/></geometry>
      <material name="grey"/>
    </visual>
    <collision>
      <origin xyz="0 0 -0.125"/><geometry><cylinder radius="0.033" length="0.21"/></geometry>
    </collision>
  </link>

  <joint name="left_wrist_yaw" type="revolute">
    <parent link="left_forearm"/><child link="left_wrist_link"/>
    <origin xyz="0 0 -0.25"/><axis xyz="0 0 1"/>
    <limit lower="-2.0" upper="2.0" velocity="9" effort="12"/>
  </joint>
  <link name="left_wrist_link">
    <inertial>
      <origin xyz="0 0 0"/><mass value="0.2"/>
      <inertia ixx="7.2e-05" ixy="0" ixz="0" iyy="7.2e-05" iyz="0" izz="7.2e-05"/>
    </inertial>
  </link>

  <joint name="left_wrist_pitch" type="revolute">
    <parent link="left_wrist_link"/><child link="left_hand_link"/>
    <origin xyz="0 0 0"/><axis xyz="0 1 0"/>
    <limit lower="-1.3" upper="1.3" velocity="9" effort="12"/>
  </joint>
  <link name="left_hand_link">
    <inertial>
      <origin xyz="0 0 -0.07"/><mass value="0.4"/>
      <inertia ixx="0.0004442" ixy="0" ixz="0" iyy="0.0005667" iyz="0" izz="0.0002042"/>
    </inertial>
    <visual>
      <origin xyz="0 0 -0.07"/><geometry><box size="0.07 0.035 0.11"/></geometry>
      <material name="blue"/>
    </visual>
    <collision>
      <origin xyz="0 0 -0.07"/><geometry><box size="0.07 0.035 0.11"/></geometry>
    </collision>
  </link>

  <joint name="left_hand_mount" type="fixed">
    <parent link="left_hand_link"/><child link="left_hand"/><origin xyz="0 0 -0.08"/>
  </joint>
  <link name="left_hand"/>

  <joint name="right_shoulder_pitch" type="revolute">
    <parent link="torso"/><child link="right_shoulder_pitch_link"/>
    <origin xyz="0 -0.23 0.34"/><axis xyz="0 1 0"/>
    <limit lower="-3.0" upper="1.0" velocity="7" effort="60"/>
  </joint>
  <link name="right_shoulder_pitch_link">
    <inertial>
      <origin xyz="0 0 0"/><mass value="0.5"/>
      <inertia ixx="0.00018" ixy="0" ixz="0" iyy="0.00018" iyz="0" izz="0.00018"/>
    </inertial>
  </link>

  <joint name="right_shoulder_roll" type="revolute">
    <parent link="right_shoulder_pitch_link"/><child link="right_shoulder_roll_link"/>
    <origin xyz="0 0 0"/><axis xyz="1 0 0"/>
    <limit lower="-2.6" upper="0.3" velocity="7" effort="60"/>
  </joint>
  <link name="right_shoulder_roll_link">
    <inertial>
      <origin xyz="0 0 0"/><mass value="0.5"/>
      <inertia ixx="0.00018" ixy="0" ixz="0" iyy="0.00018" iyz="0" izz="0.00018"/>
    </inertial>
  </link>

  <joint name="right_shoulder_yaw" type="revolute">
    <parent link="right_shoulder_roll_link"/><child link="right_upper_arm"/>
    <origin xyz="0 0 0"/><axis xyz="0 0 1"/>
    <limit lower="-1.6" upper="1.6" velocity="7" effort="30"/>
  </joint>
  <link name="right_upper_arm">
    <inertial>
      <origin xyz="0 0 -0.12"/><mass value="1.6"/>
      <inertia ixx="0.01109" ixy="0" ixz="0" iyy="0.01109" iyz="0" izz="0.00128"/>
    </inertial>
    <visual>
      <origin xyz="0 0 -0.12"/><geometry><cylinder radius="0.04" length="0.28"/></geometry>
      <material name="grey"/>
    </visual>
    <collision>
      <origin xyz="0 0 -0.12"/><geometry><cylinder radius="0.04" length="0.28"/></geometry>
    </collision>
  </link>

  <joint name="right_elbow" type="revolute">
    <parent link="right_upper_arm"/><child link="right_forearm"/>
    <origin xyz="0 0 -0.28"/><axis xyz="0 1 0"/>
    <limit lower="-2.4" upper="0.05" velocity="8" effort="40"/>
  </joint>
  <link name="right_forearm">
    <inertial>
      <origin xyz="0 0 -0.125"/><mass value="1.0"/>
      <inertia ixx="0.003947" ixy="0" ixz="0" iyy="0.003947" iyz="0" izz="0.0005445"/>
    </inertial>
    <visual>
      <origin xyz="0 0 -0.125"/><geometry><cylinder radius="0.033" length="0.21"/></geometry>
      <material name="grey"/>
    </visual>
    <collision>
      <origin xyz="0 0 -0.125"/><geometry><cylinder radius="0.033" length="0.21"/></geometry>
    </collision>
  </link>

  <joint name="right_wrist_yaw" type="revolute">
    <parent link="right_forearm"/><child link="right_wrist_link"/>
    <origin xyz="0 0 -0.25"/><axis xyz="0 0 1"/>
    <limit lower="-2.0" upper="2.0" velocity="9" effort="12"/>
  </joint>
  <link name="right_wrist_link">
    <inertial>
      <origin xyz="0 0 0"/><mass value="0.2"/>
      <inertia ixx="7.2e-05" ixy="0" ixz="0" iyy="7.2e-05" iyz="0" izz="7.2e-05"/>
    </inertial>
  </link>

  <joint name="right_wrist_pitch" type="revolute">
    <parent link="right_wrist_link"/><child link="right_hand_link"/>
    <origin xyz="0 0 0"/><axis xyz="0 1 0"/>
    <limit lower="-1.3" upper="1.3" velocity="9" effort="12"/>
  </joint>
  <link name="right_hand_link">
    <inertial>
      <origin xyz="0 0 -0.07"/><mass value="0.4"/>
      <inertia ixx="0.0004442" ixy="0" ixz="0" iyy="0.0005667" iyz="0" izz="0.0002042"/>
    </inertial>
    <visual>
      <origin xyz="0 0 -0.07"/><geometry><box size="0.07 0.035 0.11"/></geometry>
      <material name="blue"/>
    </visual>
    <collision>
      <origin xyz="0 0 -0.07"/><geometry><box size="0.07 0.035 0.11"/></geometry>
    </collision>
  </link>

  <joint name="right_hand_mount" type="fixed">
    <parent link="right_hand_link"/><child link="right_hand"/><origin xyz="0 0 -0.08"/>
  </joint>
  <link name="right_hand"/>
</robot>
