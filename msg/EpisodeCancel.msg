# episode_cancel: ask the runner, from outside the graph, to end an episode without a verdict.

Meta meta
string goal_id
