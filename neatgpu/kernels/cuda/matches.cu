// The GPU's loop for games of two, as in cpu/matches.py. A job is one game, whose thread or team holds both networks.
// The records mirror matches.py.

struct Pairings {
    Codec codec;
    const long long *opponents, *seats;
    const float* draws;
    double random_moves;
};

struct Match {
    Codec codec;
    Episodes episodes;
    Outcomes outcomes;
    Pairings pairings;
    float* opponents_quads;
    long long own_values;  // the opponent's come after these
};

template <class Values>
struct Side {
    Network network;
    Values values;
    Codec codec;
};

__device__ void move_values(Solo& values, long long places) {
    values.zero += places * WARP;
    *values.zero = {};
}
__device__ void move_values(Team& values, long long places) { values.values += places; }
__device__ float* scratch_for(const Solo&, const Work&, const Match& match) { return match.opponents_quads; }
__device__ float* scratch_for(const Team&, const Work& work, const Match&) { return work.scratch; }

// Where the opponent moves at random, draws take the place of its outputs. Any allowed one may then be highest.
template <class Values>
__device__ void blunder(const Side<Values>& side, const Pairings& pairings, int outputs, long long move) {
    const float* draws = pairings.draws + move * (1 + outputs);
    if (draws[0] >= pairings.random_moves) return;
    const Outputs<Values> own{side.network, side.values};
    Values::wait();  // the memory holds the network's own outputs
    for (int h = Values::rank(); h < ACTION_SIZE; h += Values::size()) {
        const Head& head = side.codec.heads[h];
        for (int i = head.first; i < head.first + head.count; ++i) {
            const bool as_drawn = own.unit_range(i) || head.kind == CHOICE;
            side.values[side.network.output_points[i]] = as_drawn ? draws[1 + i] : 2.0f * draws[1 + i] - 1.0f;
        }
    }
    Values::wait();
}

// Returns whether the outputs were finite.
template <class Values>
__device__ bool choose(const Side<Values>& side, float* state, float* constants, float* action) {
    const Outputs<Values> outputs{side.network, side.values};
    bool finite = true;
    for (int i = 0; i < ACTION_SIZE; ++i) action[i] = decode(side.codec.heads[i], outputs, finite);
#if MASKED
    float mask[MASK_SIZE];
    user_action_mask(state, constants, mask);
    choose_allowed(side.codec.heads, outputs, mask, action);
#endif
    Values::wait();
    return finite;
}

// A job's row in the shift has a half for each side.
template <bool SAVING, class Values, class... Counts>
__device__ void keep_both(Ticket ticket, const Side<Values>* sides, float* state, Counts&... counts) {
    Shift halves = ticket.shift;
    halves.saved_each /= 2;
    for (int i = 0; i < 2; ++i)
        keep<SAVING>(halves, 2 * ticket.number + i, sides[i].network, sides[i].values, state, counts...);
}

// The first of the sides is scored.
template <class Values>
__device__ void play_game(const Side<Values>* sides, const Match& match, int outputs, int episode, Ticket ticket) {
    const Shift& shift = ticket.shift;
    const bool leads = Values::rank() == 0, tracks = match.episodes.track_observations;
    float* constants = constants_of(match.episodes, episode);
    float state[STATE_SIZE], observation[OBSERVATION_SIZE], action[ACTION_SIZE], player;
    for (int i = 0; i < 2; ++i) begin(sides[i].network, sides[i].values, match.episodes, episode, state);

    double total = 0.0, moments[MOMENTS] = {};
    int moves = 0, own_moves = 0;
    if (shift.is_limited() && shift.progress[ticket.number] == PAUSED) {
        keep_both<false>(ticket, sides, state, moves, own_moves, total);
        for (int i = 0; tracks && i < MOMENTS; ++i) moments[i] = match.outcomes.moments[ticket.index * MOMENTS + i];
    }
    bool finite = true, playing = true;
    for (int turn = 1; playing; ++turn) {
        if (shift.is_limited() && turn % STEPS_BETWEEN_LOOKS == 0 && Values::all(shift.is_over())) break;
        user_player(state, constants, &player);
        const bool is_scored = (player != 0.0f) == match.pairings.seats[episode];
        const Side<Values>& side = sides[!is_scored];
        user_observe(state, constants, observation);
        if (leads) Encoder(side.codec).write_inputs(observation, side.values);
        if (is_scored && tracks) add_moments(side.codec, observation, moments);
        run_network(side.network, side.values);
        if (!is_scored) blunder(side, match.pairings, outputs, episode * match.episodes.max_steps + moves);
        finite = choose(side, state, constants, action) || !is_scored;
        const Step outcome = step_physics(match.episodes, episode, moves++, state, action);
        total += is_scored ? outcome.reward : -outcome.reward, own_moves += is_scored;
        playing = finite && !outcome.terminated && moves < match.episodes.max_steps;
    }
    if (playing) keep_both<true>(ticket, sides, state, moves, own_moves, total);
    if (!leads) return;
    shift.mark(ticket.number, playing ? PAUSED : DONE);
    if (!playing) record(match.outcomes, ticket.index, state, constants, finite ? total : NAN, own_moves);
    for (int i = 0; tracks && i < MOMENTS; ++i) match.outcomes.moments[ticket.index * MOMENTS + i] = moments[i];
}

template <class Values>
__device__ void play_games(const Layout& layout, const Work& work, const Layout& opponents, const Match& match) {
    for (long long job = Values::first_job(); job < work.count * work.repeats; job += Values::job_stride()) {
        if (work.shift.leaves_out<Values>(job)) continue;
        const long long genome = work.genomes[job / work.repeats], episode = job % work.repeats;
        const long long opponent = match.pairings.opponents[episode];
        const Values own(layout, work, genome);
        Work opposing = work;
        opposing.scratch = scratch_for(own, work, match);
        Values other(opponents, opposing, opponent);
        move_values(other, match.own_values);
        const Side<Values> sides[2] = {
            {network_of(layout, genome), own, match.codec.of(genome)},
            {network_of(opponents, opponent), other, match.pairings.codec.of(opponent)},
        };
        play_game(sides, match, layout.outputs, episode, {work.shift, job, genome * work.repeats + episode});
    }
}

extern "C" __global__ void solo(Layout layout, Work work, Layout opponents, Match match) {
    play_games<Solo>(layout, work, opponents, match);
}
#if TEAMS
extern "C" __global__ void team(Layout layout, Work work, Layout opponents, Match match) {
    play_games<Team>(layout, work, opponents, match);
}
#endif
