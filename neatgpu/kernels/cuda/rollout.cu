// The GPU's episode loop, as in cpu/rollout.py. A job is one network in one lane. The records mirror episodes.py.
// To score the network, the lane plays one episode. When EXPLORING, it plays for a fixed number of steps.
// Every thread of a team steps its own copy of the physics, so all know when an episode ends. The first one writes.

constexpr int MOMENTS = 2 * OBSERVATION_SIZE;

struct Outcomes {
    double* scores;
    int* steps;
    double* behaviours;
    double* moments;
};

__device__ void record(const Outcomes& outcomes, long long index, float* state, float* constants, double score, int steps) {
#if DESCRIBED
    float behaviour[BEHAVIOUR_SIZE];
    user_behaviour(state, constants, behaviour);
    for (int i = 0; i < BEHAVIOUR_SIZE; ++i) outcomes.behaviours[index * BEHAVIOUR_SIZE + i] = behaviour[i];
#endif
    outcomes.scores[index] = score;
    outcomes.steps[index] = steps;
}

struct Rollout {
    Codec codec;
    Episodes episodes;
    Outcomes outcomes;
    Exploration exploration;
};

// A job's number in its launch, and its place among the outcomes.
struct Ticket {
    const Shift& shift;
    long long number, index;
};

template <class Values>
__device__ void play(const Network& network, const Values& values, const Rollout& job, Place at, Ticket ticket) {
    const Shift& shift = ticket.shift;
    const long long index = ticket.index;
    const Codec codec = job.codec.of(at.genome);
    const Encoder encoder(codec);
    const Exploration& exploration = job.exploration;
    const bool leads = Values::rank() == 0;
    float state[STATE_SIZE], observation[OBSERVATION_SIZE], action[ACTION_SIZE];
    int episode = EXPLORING ? at.lane % job.episodes.count : at.lane;
    begin(network, values, job.episodes, episode, state);

    Head heads[ACTION_SIZE];
    for (int i = 0; i < ACTION_SIZE; ++i) heads[i] = codec.heads[i];

    double total = 0.0, moments[MOMENTS] = {};
    int steps = 0;
    if (shift.is_limited() && shift.progress[ticket.number] == PAUSED) {
        keep<false>(shift, ticket.number, network, values, state, episode, steps, at.step, total);
        if (job.episodes.track_observations)
            for (int i = 0; i < MOMENTS; ++i) moments[i] = job.outcomes.moments[index * MOMENTS + i];
    }
    bool finite = true, playing = true;
    for (int turn = 1; playing; ++turn) {
        if (shift.is_limited() && turn % STEPS_BETWEEN_LOOKS == 0 && Values::all(shift.is_over())) break;
        user_observe(state, constants_of(job.episodes, episode), observation);
        if (leads) encoder.write_inputs(observation, values);
        if (job.episodes.track_observations) add_moments(codec, observation, moments);
        if (EXPLORING && leads) store_inputs(exploration, values, at, exploration.inputs);
        run_network(network, values);
        if (EXPLORING) add_noise(exploration, network, values, at);
        for (int i = 0; i < ACTION_SIZE; ++i) action[i] = decode(heads[i], Outputs<Values>{network, values}, finite);
#if MASKED
        float mask[MASK_SIZE];
        user_action_mask(state, constants_of(job.episodes, episode), mask);
        choose_allowed(heads, Outputs<Values>{network, values}, mask, action);
        if (EXPLORING && leads) store_mask(exploration, at, mask);
#endif
        Values::wait();
        const Step outcome = step_physics(job.episodes, episode, steps++, state, action);
        const int ending = outcome.terminated ? TERMINATED : steps == job.episodes.max_steps ? TRUNCATED : RUNNING;
        double reward = outcome.reward;
        total += reward;
        playing = EXPLORING ? at.step + 1 < exploration.steps : finite && ending == RUNNING;
        if (!EXPLORING) continue;

        user_observe(state, constants_of(job.episodes, episode), observation);
        if (leads) encoder.write_inputs(observation, values);
        if (leads) store_inputs(exploration, values, at, exploration.following);
        if (ending != RUNNING) {
            // The last reward brings the total to the score.
            reward += score_of(state, constants_of(job.episodes, episode), total, steps) - total;
            episode = (episode + exploration.lanes) % job.episodes.count, steps = 0, total = 0.0;
            begin(network, values, job.episodes, episode, state);
        }
        if (leads) store_reward(exploration, at, reward, ending);
        ++at.step;
    }
    if (playing) keep<true>(shift, ticket.number, network, values, state, episode, steps, at.step, total);
    if (leads) shift.mark(ticket.number, playing ? PAUSED : DONE);
    if (!EXPLORING && leads && !playing) {
        float* constants = constants_of(job.episodes, episode);
        const double score = score_of(state, constants, total, steps);
        record(job.outcomes, index, state, constants, finite ? score : NAN, steps);
    }
    if (leads && job.episodes.track_observations)
        for (int i = 0; i < MOMENTS; ++i) job.outcomes.moments[index * MOMENTS + i] = moments[i];
}

template <class Values>
__device__ void play_all(const Layout& layout, const Work& work, const Rollout& rollout) {
    for (long long job = Values::first_job(); job < work.count * work.repeats; job += Values::job_stride()) {
        if (work.shift.leaves_out<Values>(job)) continue;
        const long long genome = work.genomes[job / work.repeats], lane = job % work.repeats;
        const Values values(layout, work, genome);
        const Ticket ticket{work.shift, job, genome * work.repeats + lane};
        play(network_of(layout, genome), values, rollout, {genome, 0, lane}, ticket);
    }
}

#if !TWO_PLAYERS
extern "C" __global__ void solo(Layout layout, Work work, Rollout rollout) { play_all<Solo>(layout, work, rollout); }
#if SQUADS
extern "C" __global__ void __launch_bounds__(WARP, SQUAD_WARPS) squad(Layout layout, Work work, Rollout rollout) {
    play_all<Squad>(layout, work, rollout);
}
#endif
#if TEAMS
extern "C" __global__ void team(Layout layout, Work work, Rollout rollout) { play_all<Team>(layout, work, rollout); }
#endif
#endif
