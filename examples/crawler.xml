<mujoco model="crawler">
  <option timestep="0.005"/>
  <asset>
    <texture name="tiles" type="2d" builtin="checker" rgb1=".8 .8 .8" rgb2=".6 .6 .65" width="64" height="64"/>
    <material name="tiles" texture="tiles" texuniform="true" texrepeat="2 2"/>
  </asset>
  <default>
    <joint axis="0 1 0" range="-50 50" stiffness="30" damping="1" armature="0.05"/>
    <geom type="capsule" size="0.04" rgba=".85 .45 .2 1" conaffinity="0"/>
    <motor ctrlrange="-1 1" gear="40"/>
  </default>
  <worldbody>
    <light pos="0 -2 4" dir="0 0.4 -1" directional="true"/>
    <geom type="plane" size="0 0 1" material="tiles" rgba="1 1 1 1" conaffinity="1"/>
    <body name="torso" pos="0 0 0.45">
      <joint type="slide" axis="1 0 0" limited="false" stiffness="0" damping="0" armature="0"/>
      <joint type="slide" axis="0 0 1" limited="false" stiffness="0" damping="0" armature="0"/>
      <joint limited="false" stiffness="0" damping="0" armature="0"/>
      <geom fromto="-0.3 0 0 0.3 0 0" size="0.06"/>
      <body pos="0.3 0 0">
        <joint name="shoulder"/>
        <geom fromto="0 0 0 0 0 -0.2"/>
        <body pos="0 0 -0.2"><joint name="elbow"/><geom fromto="0 0 0 0 0 -0.2"/></body>
      </body>
      <body pos="-0.3 0 0">
        <joint name="hip"/>
        <geom fromto="0 0 0 0 0 -0.2"/>
        <body pos="0 0 -0.2"><joint name="knee"/><geom fromto="0 0 0 0 0 -0.2"/></body>
      </body>
    </body>
  </worldbody>
  <actuator>
    <motor joint="shoulder"/><motor joint="elbow"/><motor joint="hip"/><motor joint="knee"/>
  </actuator>
</mujoco>
