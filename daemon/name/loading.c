#include "daemon/name/loading.h"

#include <stdio.h>
#include <stdlib.h>

#include "daemon/name/open.h"
#include "daemon/runtime/log.h"
#include "daemon/storage/load.h"
#include "daemon/storage/save.h"

struct loading {
    struct list link;
    struct names *names;
    struct name *name;
    struct name_turn turn;
    struct version *version;
    bool is_first_attempt;
    struct load load;
};

static void names_load_next(struct names *names);

static void name_log_problem(const struct name *name)
{
    struct error error;
    if (name_check_usable(name, &error) < 0)
        log_message(LOG_ERR, "the name of user %s: %s", name->charge.user->name, error.message);
}

static void loading_finish(struct loading *loading)
{
    struct names *names = loading->names;
    struct name *name = loading->name;
    name->loading = NULL;
    list_remove(&loading->link);
    version_retire(loading->version, &names->old_versions);
    name_waiters_wake(names, name);
    name_leave_turns(names, name, &loading->turn);
    free(loading);
    names_load_next(names);
}

static void loading_on_done(struct load *load)
{
    struct loading *loading = container_of(load, struct loading, load);
    struct name *name = loading->name;
    name->folder = load->job.folder;
    name->problem = load->job.error;
    if (name->problem.code == 0) {
        name_set_loaded(name, loading->version);
        loading->version = NULL;
    } else if (loading->is_first_attempt && !load->job.is_cancelled) {
        name_log_problem(name);
    }
    loading_finish(loading);
}

static bool name_needs_loading(const struct name *name)
{
    return name->contents && !name->version && name->problem.code != -EBADMSG;
}

/* A change that was ahead in line may have replaced or removed the name. */
static void loading_on_turn(struct call *call)
{
    struct loading *loading = container_of(call, struct loading, turn.call);
    struct name *name = loading->name;
    if (!name_needs_loading(name)) {
        loading_finish(loading);
        return;
    }
    struct disk_job *job = &loading->load.job;
    job->folder = name->folder;
    job->contents = name->contents;
    loading->version = version_new(name->charge.user, name->text, name->contents->number);
    if (loading->version) {
        load_start(&loading->load);
    } else {
        error_no_memory(&job->error);
        loading_on_done(&loading->load);
    }
}

static void loading_start(struct names *names, struct name *name, bool is_background)
{
    list_remove(&name->unloaded_link);
    struct loading *loading = name->loading = calloc(1, sizeof *loading);
    if (!loading) {
        error_no_memory(&name->problem);
        return;
    }
    loading->names = names;
    loading->name = name;
    loading->is_first_attempt = name->problem.code == 0;
    loading->load.done = loading_on_done;
    loading->load.job.storage = &names->storage;
    loading->load.job.request.user = name->charge.user;
    loading->load.job.request.is_background = is_background;
    list_append(&names->loadings, &loading->link);
    call_init(&loading->turn.call, loading_on_turn);
    if (name_join_turns(name, &loading->turn))
        loop_soon(&loading->turn.call);
}

static void names_load_next(struct names *names)
{
    while (list_is_empty(&names->loadings) && !list_is_empty(&names->unloaded))
        loading_start(names, container_of(names->unloaded.next, struct name, unloaded_link), true);
}

void name_want(struct names *names, struct name *name)
{
    if (name->loading)
        name->loading->load.job.request.is_background = false;
    else if (name_needs_loading(name))
        loading_start(names, name, false);
}

uint64_t name_loaded_bytes(const struct name *name)
{
    if (name->version)
        return contents_bytes(name->contents);
    return name->loading ? name->loading->load.job.transferred_bytes : 0;
}

bool names_stop_loading(struct names *names)
{
    while (list_pop(&names->unloaded))
        continue;
    list_for_each(link, &names->loadings)
        container_of(link, struct loading, link)->load.job.is_cancelled = true;
    return list_is_empty(&names->loadings);
}

/* Returns NULL if its GPU has gone. */
static struct device *device_for(const struct name *name, struct devices *devices)
{
    const char *uuid = name->contents->device_uuid;
    if (!*uuid)
        return devices->cpu;
    for (struct device *device = devices->all; device < devices->cpu; device++)
        if (device_is_usable(device) && strcmp(device->info->uuid, uuid) == 0)
            return device;
    return NULL;
}

/* Results are the same on every device, so a name whose GPU has gone moves to the default one. It
 * is loaded after those that belong there. */
static void names_displace(struct names *names, struct devices *devices)
{
    struct list displaced;
    list_init(&displaced);
    list_for_each_safe(link, &names->unloaded) {
        struct name *name = container_of(link, struct name, unloaded_link);
        if (name->contents->device)
            continue;
        name->contents->device = devices->preferred;
        log_message(LOG_WARNING, "%s/%s goes to device %u, because %s is not usable",
                    name->charge.user->name, name->text, devices->preferred->index,
                    name->contents->device_uuid);
        list_remove(link);
        list_append(&displaced, link);
    }
    list_splice(&names->unloaded, &displaced);
}

/* A folder that cannot have its own name is listed under the folder's, so that it can be removed.
 */
static int name_restore(struct names *names, struct found_name *found, struct user *owner,
                        struct devices *devices)
{
    if (*found->name && name_look_up(names, owner, found->name)) {
        error_format(&found->problem, -EBADMSG, "a newer folder has the same name, \"%.100s\"",
                     found->name);
        *found->name = '\0';
    }
    for (unsigned attempt = 0; !*found->name || name_look_up(names, owner, found->name); attempt++)
        snprintf(found->name, sizeof found->name, "damaged-%s%.0u",
                 folder_name(&found->folder).text, attempt);
    struct name *name = name_create(names, owner, found->name);
    if (!name)
        return -ENOMEM;
    name->folder = found->folder;
    name->problem = found->problem;
    charge_resize(&name->kept, kept_bytes_of(found->contents));
    name_log_problem(name);
    if (name->problem.code < 0)
        return 0;
    name->contents = found->contents;
    found->contents = NULL;
    name->contents->device = device_for(name, devices);
    charge_resize(&name->charge, name->contents->count);
    list_append(&names->unloaded, &name->unloaded_link);
    return 0;
}

int names_restore(struct names *names, struct found_names *found, struct users *users,
                  struct devices *devices, struct error *error)
{
    int status = 0;
    for (size_t i = 0; status == 0 && i < found->count; i++) {
        struct user *owner = user_get(users, found->all[i].folder.uid);
        if (owner && *found->all[i].user)
            memcpy(owner->name, found->all[i].user, sizeof owner->name);
        status = owner ? name_restore(names, &found->all[i], owner, devices) : -ENOMEM;
        if (owner)
            user_put(owner);
    }
    found_names_clear(found);
    names_displace(names, devices);
    names_load_next(names);
    return status < 0 ? error_no_memory(error) : 0;
}
