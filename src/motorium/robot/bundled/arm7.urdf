<?xml version="1.0"?>
<!-- A seven-joint arm that reaches 0.88 m from its shoulder and carries 3 kg. At zero it stands
     upright. Each link has the inertia of its cylinder. -->
<robot name="arm7">
  <material name="grey"><color rgba="0.75 0.77 0.8 1"/></material>
  <material name="blue"><color rgba="0.15 0.4 0.7 1"/></material>

  <link name="base">
    <inertial>
      <origin xyz="0 0 0.075"/>
      <mass value="4"/>
      <inertia ixx="0.0139" ixy="0" ixz="0" iyy="0.0139" iyz="0" izz="0.0128"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.075"/>
      <geometry><cylinder radius="0.08" length="0.15"/></geometry>
      <material name="grey"/>
    </visual>
    <collision>
      <origin xyz="0 0 0.075"/>
      <geometry><cylinder radius="0.08" length="0.15"/></geometry>
    </collision>
  </link>

  <joint name="joint1" type="revolute">
    <parent link="base"/>
    <child link="link1"/>
    <origin xyz="0 0 0.15"/>
    <axis xyz="0 0 1"/>
    <limit lower="-2.9" upper="2.9" velocity="2.2" effort="120"/>
  </joint>

  <link name="link1">
    <inertial>
      <origin xyz="0 0 0.095"/>
      <mass value="3.5"/>
      <inertia ixx="0.0136792" ixy="0" ixz="0" iyy="0.0136792" iyz="0" izz="0.0063"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.095"/>
      <geometry><cylinder radius="0.06" length="0.19"/></geometry>
      <material name="grey"/>
    </visual>
    <collision>
      <origin xyz="0 0 0.095"/>
      <geometry><cylinder radius="0.06" length="0.19"/></geometry>
    </collision>
  </link>

  <joint name="joint2" type="revolute">
    <parent link="link1"/>
    <child link="link2"/>
    <origin xyz="0 0 0.19"/>
    <axis xyz="0 1 0"/>
    <limit lower="-2.0" upper="2.0" velocity="2.2" effort="120"/>
  </joint>

  <link name="link2">
    <inertial>
      <origin xyz="0 0 0.1"/>
      <mass value="3.5"/>
      <inertia ixx="0.0143135" ixy="0" ixz="0" iyy="0.0143135" iyz="0" izz="0.00529375"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.1"/>
      <geometry><cylinder radius="0.055" length="0.2"/></geometry>
      <material name="grey"/>
    </visual>
    <visual>
      <origin xyz="0 0 0"/>
      <geometry><sphere radius="0.075"/></geometry>
      <material name="blue"/>
    </visual>
    <collision>
      <origin xyz="0 0 0.1"/>
      <geometry><cylinder radius="0.055" length="0.2"/></geometry>
    </collision>
    <collision>
      <origin xyz="0 0 0"/>
      <geometry><sphere radius="0.075"/></geometry>
    </collision>
  </link>

  <joint name="joint3" type="revolute">
    <parent link="link2"/>
    <child link="link3"/>
    <origin xyz="0 0 0.2"/>
    <axis xyz="0 0 1"/>
    <limit lower="-2.9" upper="2.9" velocity="2.2" effort="90"/>
  </joint>

  <link name="link3">
    <inertial>
      <origin xyz="0 0 0.09"/>
      <mass value="3"/>
      <inertia ixx="0.009975" ixy="0" ixz="0" iyy="0.009975" iyz="0" izz="0.00375"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.09"/>
      <geometry><cylinder radius="0.05" length="0.18"/></geometry>
      <material name="grey"/>
    </visual>
    <collision>
      <origin xyz="0 0 0.09"/>
      <geometry><cylinder radius="0.05" length="0.18"/></geometry>
    </collision>
  </link>

  <joint name="joint4" type="revolute">
    <parent link="link3"/>
    <child link="link4"/>
    <origin xyz="0 0 0.18"/>
    <axis xyz="0 1 0"/>
    <limit lower="-2.3" upper="2.3" velocity="2.2" effort="90"/>
  </joint>

  <link name="link4">
    <inertial>
      <origin xyz="0 0 0.1"/>
      <mass value="2.5"/>
      <inertia ixx="0.00959896" ixy="0" ixz="0" iyy="0.00959896" iyz="0" izz="0.00253125"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.1"/>
      <geometry><cylinder radius="0.045" length="0.2"/></geometry>
      <material name="grey"/>
    </visual>
    <visual>
      <origin xyz="0 0 0"/>
      <geometry><sphere radius="0.065"/></geometry>
      <material name="blue"/>
    </visual>
    <collision>
      <origin xyz="0 0 0.1"/>
      <geometry><cylinder radius="0.045" length="0.2"/></geometry>
    </collision>
    <collision>
      <origin xyz="0 0 0"/>
      <geometry><sphere radius="0.065"/></geometry>
    </collision>
  </link>

  <joint name="joint5" type="revolute">
    <parent link="link4"/>
    <child link="link5"/>
    <origin xyz="0 0 0.2"/>
    <axis xyz="0 0 1"/>
    <limit lower="-2.9" upper="2.9" velocity="2.6" effort="30"/>
  </joint>

  <link name="link5">
    <inertial>
      <origin xyz="0 0 0.09"/>
      <mass value="1.8"/>
      <inertia ixx="0.00558" ixy="0" ixz="0" iyy="0.00558" iyz="0" izz="0.00144"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.09"/>
      <geometry><cylinder radius="0.04" length="0.18"/></geometry>
      <material name="grey"/>
    </visual>
    <collision>
      <origin xyz="0 0 0.09"/>
      <geometry><cylinder radius="0.04" length="0.18"/></geometry>
    </collision>
  </link>

  <joint name="joint6" type="revolute">
    <parent link="link5"/>
    <child link="link6"/>
    <origin xyz="0 0 0.18"/>
    <axis xyz="0 1 0"/>
    <limit lower="-2.0" upper="2.0" velocity="2.6" effort="30"/>
  </joint>

  <link name="link6">
    <inertial>
      <origin xyz="0 0 0.04"/>
      <mass value="1.4"/>
      <inertia ixx="0.00130667" ixy="0" ixz="0" iyy="0.00130667" iyz="0" izz="0.00112"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.04"/>
      <geometry><cylinder radius="0.04" length="0.08"/></geometry>
      <material name="grey"/>
    </visual>
    <visual>
      <origin xyz="0 0 0"/>
      <geometry><sphere radius="0.055"/></geometry>
      <material name="blue"/>
    </visual>
    <collision>
      <origin xyz="0 0 0.04"/>
      <geometry><cylinder radius="0.04" length="0.08"/></geometry>
    </collision>
    <collision>
      <origin xyz="0 0 0"/>
      <geometry><sphere radius="0.055"/></geometry>
    </collision>
  </link>

  <joint name="joint7" type="revolute">
    <parent link="link6"/>
    <child link="link7"/>
    <origin xyz="0 0 0.08"/>
    <axis xyz="0 0 1"/>
    <limit lower="-2.9" upper="2.9" velocity="2.6" effort="15"/>
  </joint>

  <link name="link7">
    <inertial>
      <origin xyz="0 0 0.02"/>
      <mass value="0.5"/>
      <inertia ixx="0.000266667" ixy="0" ixz="0" iyy="0.000266667" iyz="0" izz="0.0004"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.02"/>
      <geometry><cylinder radius="0.04" length="0.04"/></geometry>
      <material name="grey"/>
    </visual>
    <collision>
      <origin xyz="0 0 0.02"/>
      <geometry><cylinder radius="0.04" length="0.04"/></geometry>
    </collision>
  </link>

  <joint name="flange" type="fixed">
    <parent link="link7"/>
    <child link="tool0"/>
    <origin xyz="0 0 0.04"/>
  </joint>
  <link name="tool0"/>
</robot>
