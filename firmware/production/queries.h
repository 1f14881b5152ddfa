/* The production image's requests. Each only reads: none can change a sample, a verdict or the latch. */
#ifndef QUERIES_H
#define QUERIES_H

#include "link.h"

reply_t answer_query(uint8_t type, reader_t *request, writer_t *reply);

#endif
