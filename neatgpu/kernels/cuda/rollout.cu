// Whole episodes. A job is one network playing one episode. The records mirror episodes.py.
// Every thread of a team steps its own copy of the physics, so all of them know when the episode ends.

struct Head {
    int kind, first, count;
    double centre, radius, low, high;
};

struct Codec {
    const double* mean;
    const double* scale;
    double limit;
    const Head* heads;
};

struct Episodes {
    const double* starts;
    float* noise;
    long long max_steps, track_observations;
};

struct Outcomes {
    double* scores;
    int* steps;
    double* behaviours;
    double* moments;
};

// The codec in float32, where the compiler can keep it in registers.
struct Encoder {
    float mean[OBSERVATION_SIZE], scale[OBSERVATION_SIZE], limit;

    __device__ Encoder(const Codec& codec) : limit(codec.limit) {
        for (int i = 0; i < OBSERVATION_SIZE; ++i) mean[i] = codec.mean[i], scale[i] = codec.scale[i];
    }

    template <class Values>
    __device__ void write_inputs(const float* observation, const Values& values) const {
        for (int i = 0; i < OBSERVATION_SIZE; ++i) {
            const float scaled = (observation[i] - mean[i]) * scale[i];
            values[i] = scaled < -limit ? -limit : scaled > limit ? limit : scaled;
        }
    }
};

__device__ void add_moments(const Codec& codec, const float* observation, double* moments) {
    for (int i = 0; i < OBSERVATION_SIZE; ++i) {
        const double offset = observation[i] - codec.mean[i];
        moments[i] += offset;
        moments[OBSERVATION_SIZE + i] += offset * offset;
    }
}

// Clears `healthy` if an output is not finite.
template <class Values>
__device__ float decode(const Head& head, const Network& network, const Values& values, bool& healthy) {
    const int* points = network.output_points + head.first;
    float highest = values[points[0]];
    healthy &= isfinite(highest);
    if (DISCRETE || head.kind == CHOICE) {
        int best = 0;
        for (int option = 1; option < head.count; ++option) {
            const float output = values[points[option]];
            healthy &= isfinite(output);
            if (output > highest) best = option, highest = output;
        }
        return (float)head.centre + best;
    }
    const bool unit_range = network.neurons[points[0] - network.inputs].activation < UNIT_RANGE_CODES;
    const float signal = !isfinite(highest) ? 0.0f : unit_range ? 2.0f * highest - 1.0f : highest;
    if (head.kind == SWITCH) return signal > 0.0f;
    return fminf(fmaxf((float)head.centre + (float)head.radius * signal, head.low), head.high);
}

__device__ auto step_physics(float* state, float* action, float* noise) {
#if DISCRETE
    const float chosen = action[0];
#else
    float* chosen = action;
#endif
#if NOISY
    return user_step(state, chosen, noise);
#else
    return user_step(state, chosen);
#endif
}

__device__ void record(const Outcomes& outcomes, long long index, float* state, double total, int steps, bool healthy) {
#if SCORED
    total = user_score(state, (float)total, (float)steps);
#endif
#if DESCRIBED
    float behaviour[BEHAVIOUR_SIZE];
    user_behaviour(state, behaviour);
    for (int i = 0; i < BEHAVIOUR_SIZE; ++i) outcomes.behaviours[index * BEHAVIOUR_SIZE + i] = behaviour[i];
#endif
    outcomes.scores[index] = healthy ? total : NAN;
    outcomes.steps[index] = steps;
}

struct Rollout {
    Codec codec;
    Episodes episodes;
    Outcomes outcomes;
};

template <class Values>
__device__ void play(const Network& network, const Values& values, const Rollout& job, int episode, long long index) {
    const Encoder encoder(job.codec);
    const bool leads = Values::rank() == 0;
    float state[STATE_SIZE], observation[OBSERVATION_SIZE], action[ACTION_SIZE];
    for (int i = 0; i < STATE_SIZE; ++i) state[i] = job.episodes.starts[(long long)episode * STATE_SIZE + i];
    for (int slot = Values::rank(); slot < network.memory_count; slot += Values::size())
        values[network.memory_start() + slot] = 0.0f;

    Head heads[ACTION_SIZE];
    for (int i = 0; i < ACTION_SIZE; ++i) heads[i] = job.codec.heads[i];

    double total = 0.0;
    int steps = 0;
    bool healthy = true, terminated = false;
    while (healthy && !terminated && steps < job.episodes.max_steps) {
        user_observe(state, observation);
        if (leads) encoder.write_inputs(observation, values);
        if (leads && job.episodes.track_observations)
            add_moments(job.codec, observation, job.outcomes.moments + index * 2 * OBSERVATION_SIZE);
        run_network(network, values);
        for (int i = 0; i < ACTION_SIZE; ++i) action[i] = decode(heads[i], network, values, healthy);
        Values::wait();
        float* noise = job.episodes.noise + (episode * job.episodes.max_steps + steps) * NOISE_SIZE;
        const auto outcome = step_physics(state, action, noise);
        total += outcome.first;
        terminated = outcome.second != 0.0f;
        ++steps;
    }
    if (leads) record(job.outcomes, index, state, total, steps, healthy);
}

template <class Values>
__device__ void play_all(const Layout& layout, const Work& work, const Rollout& rollout) {
    const Values values(work);
    for (long long job = Values::first_job(); job < work.count * work.repeats; job += Values::job_stride()) {
        const long long genome = work.genomes[job / work.repeats], episode = job % work.repeats;
        play(network_of(layout, genome), values, rollout, episode, genome * work.repeats + episode);
    }
}

extern "C" __global__ void solo(Layout layout, Work work, Rollout rollout) { play_all<Solo>(layout, work, rollout); }
extern "C" __global__ void team(Layout layout, Work work, Rollout rollout) { play_all<Team>(layout, work, rollout); }
