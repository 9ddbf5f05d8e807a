# run_config, latched: everything that decided this run, so that a bag stands alone.

Meta meta
string json   # {"graph": ..., "robot": ..., "scene": ...}, after command-line choices.
