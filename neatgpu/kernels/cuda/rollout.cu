// Whole episodes. A job is one network playing one episode. The records mirror episodes.py.
// Every thread of a team steps its own copy of the physics, so all of them know when the episode ends.

struct Outcomes {
    double* scores;
    int* steps;
    double* behaviours;
    double* moments;
};

__device__ void record(const Outcomes& outcomes, long long index, float* state, double total, int steps, bool healthy) {
    total = score_of(state, total, steps);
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
    begin(network, values, job.episodes, episode, state);

    Head heads[ACTION_SIZE];
    for (int i = 0; i < ACTION_SIZE; ++i) heads[i] = job.codec.heads[i];

    double total = 0.0, moments[2 * OBSERVATION_SIZE] = {};
    int steps = 0;
    bool healthy = true, terminated = false;
    while (healthy && !terminated && steps < job.episodes.max_steps) {
        user_observe(state, observation);
        if (leads) encoder.write_inputs(observation, values);
        if (job.episodes.track_observations) add_moments(job.codec, observation, moments);
        run_network(network, values);
        for (int i = 0; i < ACTION_SIZE; ++i) action[i] = decode(heads[i], network, values, healthy);
        Values::wait();
        const auto outcome = step_physics(state, action, noise_at(job.episodes, episode, steps));
        total += outcome.first;
        terminated = outcome.second != 0.0f;
        ++steps;
    }
    if (leads) record(job.outcomes, index, state, total, steps, healthy);
    if (leads && job.episodes.track_observations)
        for (int i = 0; i < 2 * OBSERVATION_SIZE; ++i) job.outcomes.moments[index * 2 * OBSERVATION_SIZE + i] = moments[i];
}

template <class Values>
__device__ void play_all(const Layout& layout, const Work& work, const Rollout& rollout) {
    for (long long job = Values::first_job(); job < work.count * work.repeats; job += Values::job_stride()) {
        const long long genome = work.genomes[job / work.repeats], episode = job % work.repeats;
        const Values values(layout, work, genome);
        play(network_of(layout, genome), values, rollout, episode, genome * work.repeats + episode);
    }
}

extern "C" __global__ void solo(Layout layout, Work work, Rollout rollout) { play_all<Solo>(layout, work, rollout); }
extern "C" __global__ void team(Layout layout, Work work, Rollout rollout) { play_all<Team>(layout, work, rollout); }
