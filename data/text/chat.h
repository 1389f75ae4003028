/* Chats as tokens, through a model's own template. ChatML and Llama 3's format are known. */
#ifndef DATA_TEXT_CHAT_H
#define DATA_TEXT_CHAT_H

#include "data/text/marked_tokens.h"

/* It lies in the arena and never changes. The model must outlast it. */
typedef struct chat_format chat_format;

/* Fails for a model with no template, or with one of another format. `date`, such as "26 Jul 2024", is what a
 * template takes for today; NULL is the real day. */
const chat_format *chat_format_new(arena *memory, const text_model *model, const char *date);

/* That date, or NULL if the template does not ask for it. */
const char *chat_date(const chat_format *self);

/* The id of the token that ends a reply. */
int32_t chat_end_token(const chat_format *self);

/* A user's message, after a system message unless that is NULL, and then what asks for the reply. */
bool chat_prompt(const chat_format *self, arena *memory, const char *system, const char *user,
                 token_list *out);

/* `messages` is a JSON list. The targets are the assistant's replies with their end tokens, but for those
 * whose "weight" is 0. Replies that start past `most` tokens are not marked. */
bool chat_mark_replies(const chat_format *self, arena *memory, text_span messages, size_t most,
                       marked_tokens *out);

#endif
