<?xml version="1.0"?>
<!-- The arm of "Learning Multiple Models of Non-Linear Dynamics for Control under Varying
     Contexts". At zero it points along x. The first joint raises it, and the next two swing it
     left. Each link has the inertia of its cylinder. -->
<robot name="arm3">
  <material name="grey"><color rgba="0.75 0.77 0.8 1"/></material>
  <material name="blue"><color rgba="0.15 0.4 0.7 1"/></material>

  <link name="base">
    <inertial>
      <origin xyz="0 0 0.25"/>
      <mass value="10"/>
      <inertia ixx="0.212333" ixy="0" ixz="0" iyy="0.212333" iyz="0" izz="0.008"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.25"/>
      <geometry><cylinder radius="0.04" length="0.5"/></geometry>
      <material name="grey"/>
    </visual>
    <collision>
      <origin xyz="0 0 0.25"/>
      <geometry><cylinder radius="0.04" length="0.5"/></geometry>
    </collision>
  </link>

  <joint name="joint1" type="revolute">
    <parent link="base"/>
    <child link="link1"/>
    <origin xyz="0 0 0.5"/>
    <axis xyz="0 -1 0"/>
    <limit lower="-2.0" upper="2.0" velocity="6" effort="150"/>
  </joint>

  <link name="link1">
    <inertial>
      <origin xyz="0.2 0 0"/>
      <mass value="3"/>
      <inertia ixx="0.0024" ixy="0" ixz="0" iyy="0.0412" iyz="0" izz="0.0412"/>
    </inertial>
    <visual>
      <origin xyz="0.2 0 0" rpy="0 1.5707963267948966 0"/>
      <geometry><cylinder radius="0.04" length="0.4"/></geometry>
      <material name="grey"/>
    </visual>
    <visual>
      <origin xyz="0 0 0"/>
      <geometry><sphere radius="0.055"/></geometry>
      <material name="blue"/>
    </visual>
    <collision>
      <origin xyz="0.2 0 0" rpy="0 1.5707963267948966 0"/>
      <geometry><cylinder radius="0.04" length="0.4"/></geometry>
    </collision>
    <collision>
      <origin xyz="0 0 0"/>
      <geometry><sphere radius="0.055"/></geometry>
    </collision>
  </link>

  <joint name="joint2" type="revolute">
    <parent link="link1"/>
    <child link="link2"/>
    <origin xyz="0.4 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-2.6" upper="2.6" velocity="6" effort="100"/>
  </joint>

  <link name="link2">
    <inertial>
      <origin xyz="0.175 0 0"/>
      <mass value="2"/>
      <inertia ixx="0.001225" ixy="0" ixz="0" iyy="0.0210292" iyz="0" izz="0.0210292"/>
    </inertial>
    <visual>
      <origin xyz="0.175 0 0" rpy="0 1.5707963267948966 0"/>
      <geometry><cylinder radius="0.035" length="0.35"/></geometry>
      <material name="grey"/>
    </visual>
    <visual>
      <origin xyz="0 0 0"/>
      <geometry><sphere radius="0.05"/></geometry>
      <material name="blue"/>
    </visual>
    <collision>
      <origin xyz="0.175 0 0" rpy="0 1.5707963267948966 0"/>
      <geometry><cylinder radius="0.035" length="0.35"/></geometry>
    </collision>
    <collision>
      <origin xyz="0 0 0"/>
      <geometry><sphere radius="0.05"/></geometry>
    </collision>
  </link>

  <joint name="joint3" type="revolute">
    <parent link="link2"/>
    <child link="link3"/>
    <origin xyz="0.35 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-2.6" upper="2.6" velocity="6" effort="50"/>
  </joint>

  <link name="link3">
    <inertial>
      <origin xyz="0.15 0 0"/>
      <mass value="1"/>
      <inertia ixx="0.00045" ixy="0" ixz="0" iyy="0.007725" iyz="0" izz="0.007725"/>
    </inertial>
    <visual>
      <origin xyz="0.15 0 0" rpy="0 1.5707963267948966 0"/>
      <geometry><cylinder radius="0.03" length="0.3"/></geometry>
      <material name="grey"/>
    </visual>
    <visual>
      <origin xyz="0 0 0"/>
      <geometry><sphere radius="0.04"/></geometry>
      <material name="blue"/>
    </visual>
    <collision>
      <origin xyz="0.15 0 0" rpy="0 1.5707963267948966 0"/>
      <geometry><cylinder radius="0.03" length="0.3"/></geometry>
    </collision>
    <collision>
      <origin xyz="0 0 0"/>
      <geometry><sphere radius="0.04"/></geometry>
    </collision>
  </link>

  <joint name="flange" type="fixed">
    <parent link="link3"/>
    <child link="tool0"/>
    <origin xyz="0.3 0 0"/>
  </joint>
  <link name="tool0"/>
</robot>
