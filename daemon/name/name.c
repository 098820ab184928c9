#include "daemon/name/name.h"

#include <search.h>
#include <stdlib.h>

#include "base/utf8.h"
#include "daemon/session/client.h"

void names_init(struct names *names)
{
    names->by_key = NULL;
    list_init(&names->all);
    list_init(&names->waiters);
}

static int name_compare(const void *a, const void *b)
{
    const struct name *left = a, *right = b;
    if (left->uid != right->uid)
        return left->uid < right->uid ? -1 : 1;
    return strcmp(left->text, right->text);
}

int name_path_parse(struct name_path *path, ProtobufCBinaryData bytes, struct error *error)
{
    if (bytes.len == 0)
        return error_set(error, -EINVAL, "the name is empty");
    const uint8_t *slash = memchr(bytes.data, '/', bytes.len);
    const uint8_t *name = slash ? slash + 1 : bytes.data;
    size_t user_length = slash ? (size_t)(slash - bytes.data) : 0;
    size_t length = bytes.len - (size_t)(name - bytes.data);
    const char *fault = NULL;
    if (length >= sizeof path->name)
        return error_set(error, -EINVAL, "a name of %zu bytes is over the limit of %d", length,
                         NAME_SIZE - 1);
    if (user_length >= sizeof path->user)
        return error_set(error, -EINVAL, "a user's name of %zu bytes is over the limit of %zu",
                         user_length, sizeof path->user - 1);
    if (!utf8_is_plain(bytes.data, bytes.len))
        fault = "is not UTF-8 without control characters";
    else if (length == 0 || (slash && user_length == 0) || memchr(name, '/', length))
        fault = "is neither NAME nor USER/NAME";
    if (fault) {
        char shown[NAME_SIZE];
        utf8_escape(shown, sizeof shown, bytes.data, bytes.len);
        return error_set(error, -EINVAL, "the name \"%s\" %s", shown, fault);
    }
    *path = (struct name_path){0};
    memcpy(path->user, bytes.data, user_length);
    memcpy(path->name, name, length);
    return 0;
}

bool name_path_is_of(const struct name_path *path, const struct client *client,
                     const struct user *user)
{
    return *path->user ? user_is_called(user, path->user) : user == client->user;
}

struct name *name_find(const struct names *names, const struct name_path *path,
                       const struct client *client, struct error *error)
{
    struct name key;
    memcpy(key.text, path->name, sizeof key.text);
    /* A user who has a name is in this list, so no database need be asked. */
    list_for_each(link, &client->clients->users->all) {
        const struct user *user = container_of(link, struct user, link);
        key.uid = user->uid;
        struct name **found =
            name_path_is_of(path, client, user) ? tfind(&key, &names->by_key, name_compare) : NULL;
        if (found && name_is_readable(*found, client))
            return *found;
    }
    error_format(error, -ENOENT, "user %s has no name \"%s\"%s",
                 *path->user ? path->user : client->user->name, path->name,
                 name_path_is_of(path, client, client->user) || user_is_administrator(client->user)
                     ? ""
                     : " that you may open");
    return NULL;
}

bool name_is_readable(const struct name *name, const struct client *client)
{
    const struct array_description *description = &name->description;
    return name->charge.user == client->user || user_is_administrator(client->user) ||
           description->access == WIRE(ACCESS__ACCESS_EVERYONE) ||
           (description->access == WIRE(ACCESS__ACCESS_GROUP) &&
            client_is_in_group(client, description->group));
}

int name_check_change(const struct names *names, const struct name_path *path,
                      const struct client *client, struct error *error)
{
    if (name_path_is_of(path, client, client->user))
        return 0;
    if (!user_is_administrator(client->user))
        return error_set(error, -EACCES, "only %s or an administrator may change \"%s/%s\"",
                         path->user, path->user, path->name);
    if (name_find(names, path, client, error))
        return 0;
    return error_set(error, -ENOENT, "%s; a / makes it USER/NAME, and only that user can create it",
                     error->message);
}

/* Those who still have the block open now pay for it. */
static void name_release_block(struct name *name)
{
    if (!name->hold)
        return;
    block_set_payer(name->hold->block, NULL);
    hold_release(name->hold);
    name->hold = NULL;
}

static void name_remove(struct names *names, struct name *name)
{
    name_release_block(name);
    tdelete(name, &names->by_key, name_compare);
    list_remove(&name->link);
    charge_release(&name->charge);
    free(name);
}

static struct name *name_create(struct names *names, const char text[NAME_SIZE], struct user *owner,
                                struct error *error)
{
    if (user_check(owner, QUOTA_NAMES, 1, error) < 0)
        return NULL;
    struct name *name = calloc(1, sizeof *name);
    if (name) {
        name->uid = owner->uid;
        memcpy(name->text, text, sizeof name->text);
    }
    if (!name || !tsearch(name, &names->by_key, name_compare)) {
        free(name);
        error_no_memory(error);
        return NULL;
    }
    charge_open(&name->charge, owner, QUOTA_NAMES);
    charge_resize(&name->charge, 1);
    list_append(&names->all, &name->link);
    return name;
}

struct name *name_set(struct names *names, const struct name_path *path,
                      const struct client *client, struct block *block,
                      const struct array_description *description, struct error *error)
{
    struct error absent;
    if (name_check_change(names, path, client, error) < 0)
        return NULL;
    struct name *name = name_find(names, path, client, &absent);
    struct user *owner = name ? name->charge.user : client->user;
    struct hold *hold = block_hold(block, owner);
    if (!hold) {
        error_no_memory(error);
        return NULL;
    }
    if (!name && !(name = name_create(names, path->name, owner, error))) {
        hold_release(hold);
        return NULL;
    }
    name_release_block(name);
    name->hold = hold;
    name->description = *description;
    block_set_payer(block, owner);
    return name;
}

void names_clear(struct names *names)
{
    list_for_each_safe(link, &names->all)
        name_remove(names, container_of(link, struct name, link));
}

int name_handle_unpublish(struct names *names, struct client *client, const WireRequest *request,
                          struct error *error)
{
    struct name_path path;
    if (name_path_parse(&path, request->unpublish->name, error) < 0 ||
        name_check_change(names, &path, client, error) < 0)
        return error->code;
    struct name *name = name_find(names, &path, client, error);
    if (!name)
        return error->code;
    name_remove(names, name);
    reply_send(client, request->id, NULL);
    return 0;
}
