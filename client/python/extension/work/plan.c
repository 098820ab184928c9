#include "client/python/extension/work/plan.h"

#include "client/python/extension/connection/call.h"
#include "client/python/extension/support/error.h"

PyTypeObject *plan_type;

static PyObject *plan_new(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords))
{
    struct link *link;
    if (!PyArg_ParseTuple(arguments, "O!", link_type, &link))
        return NULL;
    OWNED *made = PyType_GenericAlloc(type, 0);
    if (!made)
        return NULL;
    struct plan *plan = (struct plan *)made;
    plan->link = reference_new(link);
    plan->written = PySet_New(NULL);
    if (!plan->written || link_check(link) < 0 ||
        error_check(gpuoffload_plan_new(link->gpu, &plan->handle)) < 0)
        return NULL;
    return reference_new(made);
}

static void plan_free(struct plan *plan)
{
    gpuoffload_plan_free(plan->handle);
    Py_XDECREF(plan->written);
    Py_DECREF(plan->link);
    instance_free(plan);
}

static PyObject *plan_finish(struct plan *plan, PyObject *Py_UNUSED(unused))
{
    struct call call;
    if (call_begin(&call, plan->link) < 0)
        return NULL;
    return none_unless_failed(call_end(&call, gpuoffload_plan_finish(plan->handle)));
}

static PyMethodDef plan_methods[] = {{"finish", (PyCFunction)plan_finish, METH_NOARGS}, {NULL}};

int plan_register(PyObject *module)
{
    PyType_Slot slots[] = {
        {Py_tp_new, plan_new}, {Py_tp_dealloc, plan_free}, {Py_tp_methods, plan_methods}, {0}};
    PyType_Spec spec = {"gpuoffload._c.Plan", sizeof(struct plan), 0, 0, slots};
    return type_add(module, &spec, &plan_type);
}
