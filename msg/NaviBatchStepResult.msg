# The reply to a NaviBatchStepRequest, in the order of its actions. On /aisle/navi/batch_step_result.

NaviStepResult[] results
NaviDistanceMatrix[] observations
