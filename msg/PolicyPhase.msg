# policy_phase: what the policy is doing now, in a word or two. Optional; it becomes the episode's feedback.

Meta meta
string phase
