/* One group's weights and slots, on their way between the model and a device. */
#ifndef ESTIMATOR_STATE_GROUP_H
#define ESTIMATOR_STATE_GROUP_H

#include "estimator/state/state.h"

/* Makes and binds the group's buffers. Wait for the loop afterwards, even after a failure. */
bool group_upload(device_state *state, device_loop *loop, mr_model *model, const weight_group *group);

/* For a group that is trained. The model must have storage for its slots. It waits for the loop. */
bool group_download(const device_state *state, device_loop *loop, mr_model *model, const weight_group *group);

/* Zeros fill the rest of the weight's last row, since one update runs over all the rows. */
bool weight_write_padded(device_loop *loop, const device_buffer *to, size_t offset, weight *w);

#endif
