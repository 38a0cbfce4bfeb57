"""Random MuJoCo models that use everything the compiled physics has."""

import numpy as np

import neatgpu as ng


def _text(*numbers):
    return " ".join(f"{number:.4f}" for number in np.hstack(numbers))


class _Designer:
    def __init__(self, seed):
        self.rng, self.joints, self.bodies = np.random.default_rng(seed), [], 0

    def maybe(self, text, chance=0.5):
        return text if self.rng.random() < chance else ""

    def softness(self, suffix=""):
        uniform = self.rng.uniform
        solref = _text(uniform(0.005, 0.04), uniform(0.7, 1.3)) if uniform() < 0.8 else _text(-uniform(500, 3000), -60)
        solimp = _text(uniform(0.5, 0.9), 0.95, uniform(0.001, 0.02), uniform(0.2, 0.8), self.rng.choice([1, 2, 2.5]))
        return self.maybe(f'solref{suffix}="{solref}" solimp{suffix}="{solimp}"')

    def joint(self):
        uniform, slides = self.rng.uniform, self.rng.random() < 0.2
        self.joints.append(name := f"joint{len(self.joints)}")
        extras = [
            self.maybe(f'range="{_text(np.array([-1, 1]) * uniform(0.3, 1, 2))}" {self.softness("limit")}', 0.7),
            self.maybe(f'stiffness="{uniform(0, 20):.2f}" springref="{uniform(-0.2, 0.2):.2f}"'),
            self.maybe(f'damping="{uniform(0.1, 2):.2f}"', 0.7),
            self.maybe(f'pos="{_text(uniform(-0.05, 0.05, 3))}" ref="0.1" margin="0.01"'),
            self.maybe('actuatorfrcrange="-3 4"', 0.2),
        ]
        if slides:
            extras[0] = 'range="-0.1 0.2"'
        kind = f'type="{"slide" if slides else "hinge"}" axis="{_text(self.rng.normal(size=3))}"'
        return f'<joint name="{name}" {kind} armature="{uniform(0.01, 0.2):.3f}" {" ".join(extras)}/>'

    def geom(self, end):
        uniform = self.rng.uniform
        shape = f'type="capsule" fromto="0 0 0 {_text(end)}"' if uniform() < 0.7 else f'pos="{_text(end / 2)}"'
        contact = f'friction="{uniform(0.3, 1.5):.2f}" condim="{self.rng.choice([1, 3])}" {self.softness()}'
        ballast = f'<geom type="box" size="{_text(uniform(0.02, 0.06, 3))}" euler="1 2 3" contype="0" conaffinity="0"/>'
        margin = self.maybe('margin="0.005"')
        return f'<geom {shape} size="{uniform(0.04, 0.08):.3f}" {contact} {margin}/>{self.maybe(ballast, 0.3)}'

    def body(self, place, joints, descendants):
        end = self.rng.normal(size=3)
        end *= self.rng.uniform(0.2, 0.35) / np.linalg.norm(end)
        first = self.rng.integers(1, descendants + 1) if descendants else 0
        limbs = [self.body(end, self.limb_joints(), count - 1) for count in (first, descendants - first) if count]
        turn = self.maybe(f'euler="{_text(self.rng.uniform(-0.5, 0.5, 3))}"')
        parts = [joints, self.geom(end), f'<site pos="{_text(end)}"/>', *limbs]
        return f'<body pos="{_text(place)}" {turn}>{"".join(parts)}</body>'

    def limb_joints(self):
        return "".join(self.joint() for _ in range(self.rng.choice([0, 1, 1, 1, 2]) if self.joints else 1))

    def actuator(self, joint):
        if self.rng.random() < 0.5:
            return f'<motor joint="{joint}" gear="{self.rng.uniform(3, 15):.1f}" ctrlrange="-1 1"/>'
        limit = self.maybe('forcerange="-5 6"')
        return f'<position joint="{joint}" kp="{self.rng.uniform(5, 30):.1f}" kv="0.3" ctrlrange="-0.5 0.8" {limit}/>'

    def world(self):
        planar = '<joint type="slide" axis="1 0 0"/><joint type="slide" axis="0 0 1"/><joint axis="0 1 0"/>'
        robot = self.body(
            [0, 0, 0.9], self.rng.choice(["<freejoint/>", "<freejoint/>", planar]), self.rng.integers(2, 5)
        )
        ball = self.maybe('<body pos="0.1 0 1.8"><freejoint/><geom size="0.12" density="200"/></body>', 0.3)
        log = self.maybe('<geom type="capsule" fromto="0.2 -1 0 0.1 1 0.05" size="0.1"/>', 0.3)
        slope = self.maybe('euler="0.05 -0.1 0"', 0.3)
        fluid = self.maybe('density="50" viscosity="0.1" wind="1 0.5 0"', 0.4)
        options = f'timestep="0.004" integrator="{self.rng.choice(["Euler", "RK4"])}" {fluid}'
        return f"""<mujoco><compiler angle="radian"/><option {options} {self.maybe('impratio="3"', 0.2)}/>
            <worldbody><geom type="plane" size="9 9 1" condim="1" {slope}/>{log}{robot}{ball}</worldbody>
            <actuator>{"".join(map(self.actuator, self.joints))}</actuator></mujoco>"""


def _observation(data):
    return np.concatenate([data.qpos, data.qvel, data.xpos.ravel(), data.xmat.ravel(), data.site_xpos.ravel()])


def _reward(data, action):
    return data.qpos_rate[0] - 0.1 * action @ action


def random_robot(seed, folder, observation=_observation):
    file = folder / f"robot{seed}.xml"
    file.write_text(_Designer(seed).world())
    return ng.Robot(file, observation=observation, reward=_reward, terminated=lambda data: data.xpos[1, 2] < -1)
