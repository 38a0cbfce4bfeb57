// Gathering experience, as in cpu/exploration.py. A job is one network playing one lane. The records mirror
// exploration.py. Every thread of a team steps its own copy of the physics, and the first one writes.

struct Noise {
    const float *draws, *scales;
};

struct Experience {
    float *inputs, *following, *samples, *rewards, *endings;
    double* moments;
};

struct Exploration {
    Codec codec;
    Episodes episodes;
    long long episode_count;
    Noise noise;
    long long steps, lanes, outputs;
    Experience experience;
};

// Where a lane's numbers for one step go.
struct Place {
    long long genome, step, lane;

    __device__ float& in(const Exploration& job, float* table, int width, int i) const {
        return table[((genome * job.steps + step) * width + i) * job.lanes + lane];
    }
};

template <class Values>
__device__ void observe(const Exploration& job, const Values& values, float* state, Place at, float* table, bool track) {
    float observation[OBSERVATION_SIZE];
    user_observe(state, observation);
    if (Values::rank()) return;
    Encoder(job.codec).write_inputs(observation, values);
    for (int i = 0; i < OBSERVATION_SIZE; ++i) at.in(job, table, OBSERVATION_SIZE, i) = values[i];
    const long long index = at.genome * job.lanes + at.lane;
    if (track) add_moments(job.codec, observation, job.experience.moments + index * 2 * OBSERVATION_SIZE);
}

template <class Values>
__device__ void draw_action(const Network& network, const Values& values, const Exploration& job, Place at, float* action) {
    run_network(network, values);
    Values::wait();  // the memory holds the outputs without their noise
    for (int i = Values::rank(); i < job.outputs; i += Values::size()) {
        const float draw = job.noise.draws[(at.step * job.outputs + i) * job.lanes + at.lane];
        float& output = values[network.output_points[i]];
        output += job.noise.scales[at.genome * job.outputs + i] * draw;
        at.in(job, job.experience.samples, job.outputs, i) = output;
    }
    Values::wait();
    bool healthy = true;
    for (int i = 0; i < ACTION_SIZE; ++i) action[i] = decode(job.codec.heads[i], network, values, healthy);
    Values::wait();
}

template <class Values>
__device__ void explore(const Network& network, const Values& values, const Exploration& job, Place at) {
    float state[STATE_SIZE], action[ACTION_SIZE];
    long long episode = at.lane % job.episode_count;
    double total = 0.0;
    for (int steps = 0; at.step < job.steps; ++at.step) {
        if (!steps) begin(network, values, job.episodes, episode, state);
        observe(job, values, state, at, job.experience.inputs, job.episodes.track_observations);
        draw_action(network, values, job, at, action);
        const auto outcome = step_physics(state, action, noise_at(job.episodes, episode, steps++));
        observe(job, values, state, at, job.experience.following, false);
        const int ending = outcome.second != 0.0f ? TERMINATED : steps == job.episodes.max_steps ? TRUNCATED : RUNNING;
        double reward = outcome.first;
        total += reward;
        if (ending != RUNNING) {
            reward += score_of(state, total, steps) - total;
            episode = (episode + job.lanes) % job.episode_count, steps = 0, total = 0.0;
        }
        if (Values::rank()) continue;
        at.in(job, job.experience.rewards, 1, 0) = reward;
        at.in(job, job.experience.endings, 1, 0) = ending;
    }
}

template <class Values>
__device__ void explore_all(const Layout& layout, const Work& work, const Exploration& exploration) {
    for (long long job = Values::first_job(); job < work.count * work.repeats; job += Values::job_stride()) {
        const long long genome = work.genomes[job / work.repeats];
        const Values values(layout, work, genome);
        explore(network_of(layout, genome), values, exploration, {genome, 0, job % work.repeats});
    }
}

extern "C" __global__ void solo(Layout layout, Work work, Exploration job) { explore_all<Solo>(layout, work, job); }
extern "C" __global__ void team(Layout layout, Work work, Exploration job) { explore_all<Team>(layout, work, job); }
