#include "client/python/extension/connection/administration.h"

#include "client/python/extension/connection/call.h"

/* Releases `json`, which the library may have made even though a signal handler raised. */
static PyObject *json_take(int status, char *json)
{
    PyObject *bytes = status < 0 ? NULL : PyBytes_FromString(json);
    free(json);
    return bytes;
}

static PyObject *daemon_status(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    struct link *link;
    int milliseconds;
    struct call call;
    if (!PyArg_ParseTuple(arguments, "O!O&", link_type, &link, timeout_convert, &milliseconds) ||
        call_begin(&call, link) < 0)
        return NULL;
    char *json = NULL;
    int status = call_end(&call, gpuoffload_status(link->gpu, milliseconds, &json));
    return json_take(status, json);
}

static PyObject *client_evict(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    struct link *link;
    unsigned long long client;
    struct call call;
    if (!PyArg_ParseTuple(arguments, "O!K", link_type, &link, &client) ||
        call_begin(&call, link) < 0)
        return NULL;
    return none_unless_failed(call_end(&call, gpuoffload_evict(link->gpu, client)));
}

static PyObject *device_tune(PyObject *Py_UNUSED(module), PyObject *arguments)
{
    struct link *link;
    int device;
    struct gpuoffload_tune_options options = {.size = sizeof options};
    struct call call;
    if (!PyArg_ParseTuple(arguments, "O!iI", link_type, &link, &device, &options.level) ||
        call_begin(&call, link) < 0)
        return NULL;
    char *json = NULL;
    int status = call_end(&call, gpuoffload_tune(link->gpu, device, &options, &json));
    return json_take(status, json);
}

static PyMethodDef functions[] = {
    {"status", daemon_status, METH_VARARGS},
    {"evict", client_evict, METH_VARARGS},
    {"tune", device_tune, METH_VARARGS},
    {NULL},
};

int administration_register(PyObject *module)
{
    return PyModule_AddFunctions(module, functions);
}
