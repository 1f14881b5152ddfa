/* A row of the VMD features of the record's last ARCFORGE_VMD_LENGTH frames, less their mean. */
#ifndef ARCFORGE_ROW_H
#define ARCFORGE_ROW_H

#include "arcforge_vmd.h"

typedef arcforge_vmd_scratch_t arcforge_front_end_scratch_t;

#endif
