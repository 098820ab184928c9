gpuoffloadctl(1)

# NAME

gpuoffloadctl - reduce and share arrays through gpuoffloadd, and watch it

# SYNOPSIS

*gpuoffloadctl* _COMMAND_ [_ARGUMENT_...] [_OPTION_...]

# DESCRIPTION

A _FILE_ is a .npy, .npz or safetensors file, or - for standard input or output.
_FILE_:_KEY_ is one of a file's several arrays. For *reduce* and its options a
_FILE_ may also be @_NAME_, an array stored by *put*, or @_NAME_:_KEY_. Write ./@file for a
file whose name starts with @. _USER_/_NAME_ is another user's name.

Options may come before or after the arguments, and *--* ends them. A value
follows its option after a space or an equals sign.

# COMMANDS

*reduce* _OP_[,_OP_...] [_FILE_] [_VARIABLE_=_FILE_...]
	Compute several results in one pass. An _OP_ is sum, mean, var, std, min,
	max, argmin, argmax, count, count_nonzero, count_nan, any, all, norm1, norm2,
	norminf, dot or histogram. The source is _FILE_, or that of *--expression*.

*search* _MATRIX_ _QUERIES_ [*--top* _K_] [*--metric* dot|cosine|l2]
	Find the best _K_ rows of a matrix, by default 10, for one query or for each
	row of _QUERIES_. The best row has the largest dot product, which is the
	default, the largest cosine, or the smallest squared distance. Both arrays
	may be a _FILE_ or @_NAME_. It takes *--mask* or *--where* to select rows,
	and *--json*, *--device* and *--wait*, all as reduce does. Give *--dtype*
	bfloat16 for a matrix file of that type.

*topk* _K_ [_FILE_] [_VARIABLE_=_FILE_...] [*--smallest*]
	Print the positions and values of the _K_ largest or smallest elements, the
	best first. It takes *--expression*, *--where*, *--mask*, *--axis*,
	*--segments*, *--skip-nan*, *--dtype*, *--device* and *--wait* as *reduce*
	does. With an axis or segments, each line starts with the number of its row.
	*--json* gives "values" and "positions", with _K_ on their last axis and
	position -1 where there are too few elements.

*quantile* _Q_[,_Q_...] [_FILE_] [_VARIABLE_=_FILE_...] [*--method* _METHOD_]
	Print up to 128 exact quantiles side by side. Each _Q_ is from 0 to 1, and 0.5
	is the median. The _METHOD_ is linear, which is the default, lower, higher,
	nearest or midpoint, as in NumPy; or mean, which rounds as its median does.
	It takes *--expression*, *--where*, *--mask*, *--axis*, *--skip-nan*, *--key*,
	*--dtype*, *--device* and *--wait* as *reduce* does. *--json* gives
	"quantiles", and *--out* saves them, both with the _Q_ on the last axis. A
	line with no selected element gives NaN. Where the results are integers,
	that is an error unless *--allow-empty* makes them floats.

*store* _FILE_|@_NAME_ *--expression* _TEXT_ [_VARIABLE_=_FILE_...]
	Compute an expression, in C order. Save its values as *get* does, with
	*--raw* if you like, or name them as *put* does, with *--access*.

*store* _FILE_|@_NAME_ [_SOURCE_] *--where* _TEXT_|*--mask* _FILE_|*--indices* _FILE_|*--nonzero*
	Do the same for a selection from the file _SOURCE_, or from *--expression*.
	*--where* and *--mask* give a vector of the selected elements, in C order.
	*--indices* gives the rows that its integers name along the first axis; negative
	ones count from the end. *--nonzero* gives the positions, in C order, of the
	elements that are not zero.

*put* _NAME_ _FILE_|_KEY_=_FILE_... [*--access* owner|group:_GROUP_|everyone]
	Load an array, or several under keys, onto a device and name them. Each keeps
	its type, shape and order. They replace any earlier version of the name in
	one step. By default only their owner may read them. *--reserve* _ROWS_ makes
	room for that many rows in all. *--temporary* does not keep the name on disk.
	With *--if-absent*, a name that exists is left alone, and of several such
	commands only one loads its files. A lone .npz or safetensors _FILE_ gives all
	its arrays under their keys, here and for *append* and *update*. For Parquet,
	Arrow and CSV, see *python -m gpuoffload put --help*.

*append* _NAME_ _FILE_|_KEY_=_FILE_...
	Add rows to a name's arrays, in one step. They must have the type and shape
	of the rows that are there, in C order.

*update* _NAME_ _KEY_=_FILE_...
	Replace or add some of a name's keys, in one step.

*get* _NAME_ _FILE_ [*--raw*]
	Save a named array as .npy or, with *--raw*, as bare elements in their
	stored order. The .npy format has no bfloat16, so that type is saved as
	float32, with the same values and a note on standard error. A _FILE_ that ends
	in .npz or .safetensors gets all the arrays, unless _NAME_:_KEY_ chooses one.

*ls*
	List the names that you may open, with their keys. Say whether each is kept on
	disk, how far it has been loaded, or why it cannot be.

*rm* _NAME_
	Remove a name, and its files if it is kept on disk.

*status* [*--watch*]
	Show devices, memory pools, clients and names. With *--watch*, do so every
	second, until you interrupt it or the daemon stops answering.

*metrics*
	Print counters and latency histograms for Prometheus.

*selftest*
	Check every GPU's kernels and copies against the CPU.

*tune* [*--level* none|rapid|normal|exhaustive]
	Find the fastest run-time values for each device, and save them. The level
	says how long to search, and is normal by default; none restores the default
	values. Only root and the daemon's own user may do this.

*disconnect* _ID_
	Drop the client that has this number in the status. Only root and the
	daemon's own user may do this.

# OPTIONS

An option that is given twice with different values is an error, except that the
last *--socket* or *--timeout* counts.

*--socket* _PATH_
	Connect to this socket. The default is $GPUOFFLOAD_SOCKET. If that is not
	set, it is $XDG_RUNTIME_DIR/gpuoffload/socket if a daemon is listening
	there, and otherwise /run/gpuoffload/socket.

*--timeout* _SECONDS_
	Wait this long for the daemon to accept the connection, and for its status.
	The default is 5 for status, ls and metrics, and otherwise 60. It also
	limits each case of selftest, but no other reduction or copy.

*--json*
	For reduce, search, topk, quantile, ls, status and tune: print JSON, with nothing left
	out. That of reduce is one object with a key for each _OP_, whose value is a
	nested array under *--axis* or *--segments*.

*--key* _KEY_
	Take this array of the _FILE_ or name that no option or variable introduces. If
	it has several and none is chosen, they are listed.

*--dtype* _TYPE_
	For reduce, search, topk, quantile, store and put: read raw elements of this type, such
	as float32. A file in a known format, such as text, Parquet or HDF5, is
	refused.

*--device* _N_|cpu
	For reduce, search, topk, quantile, store, put and tune: use this device, as numbered
	by status. By default, tune takes every device, the first five take that of
	their first named array, and otherwise the daemon's default device is used.

*--if-version* _N_
	For put, append, update and store: fail unless the name is at this version,
	or is absent for 0. With *--json*, the first three print the new version.

*--wait* _SECONDS_
	For the commands that read or change a name: wait this long for it to appear.

*--help*, *--version*
	Show the usage of the program or of a command, or show the version.

# OPTIONS OF REDUCE

The arrays of *--mask*, *--with*, *--by*, *--y* and *--weights* are broadcast to
the source's shape, as in NumPy.

*--expression* _TEXT_
	Compute the source. It has the shape that all the variables in use
	broadcast to.

*--where* _TEXT_
	Take only the elements where this expression is true, instead of giving
	*--mask*.

*--with-expression* _TEXT_, *--weights-expression* _TEXT_
	Compute what *--with* or *--weights* would read from a file.

*--by-expression* _TEXT_, *--y-expression* _TEXT_
	Compute what *--by* or *--y* would read from a file.

*--axis* _N_
	Give one result for each line along this axis. A negative _N_ counts from
	the last axis.

*--segments* _FILE_
	Give one result for each segment of a vector. _FILE_ holds n + 1 integer
	offsets, which cut the vector into n segments.

*--by* _FILE_
	Give one result for each key. _FILE_ holds integers from 0 up, or bool. It
	goes with count, sum, mean, var, std, min, max, argmin and argmax. Sums are
	exact, and an empty group gets the results of an empty segment.

*--groups* _N_
	Give results for the keys below _N_, and fail if any other is selected. The
	default is one more than the greatest key.

*--mask* _FILE_
	Take only the elements where _FILE_ is not zero. Its type is bool, int8 or
	uint8.

*--skip-nan*
	Leave NaNs out.

*--allow-empty*
	If *--mask* or *--where* selects nothing in a line along *--axis*, asking for
	its argmin or argmax, or for the min or max of integers, is an error. This
	gives the placeholders of an empty segment instead: the position -1, the
	type's greatest value for min, and its least for max.

*--ddof* _N_
	Make var and std divide by the count minus _N_, which may be fractional or
	negative. The default is 0.

*--exact*
	Round sum only once, and compute mean from that sum.

*--with* _FILE_
	Use this as the second operand of dot.

*--bins* _N_
	Give a histogram this many bins of equal width. The default is 10.

*--range* _LO_:_HI_
	Spread the bins over this range. By default it runs from the least to the
	greatest element that is selected and not NaN. As in NumPy, a single value
	is widened by 0.5 each way, and no value at all gives 0:1. Data with an
	infinity needs this option or *--edges*.

*--edges* _LIST_|_FILE_
	Give the edges of the bins, such as -inf,0,1,10, instead of *--bins* and
	*--range*. They must not decrease. If all are integers, 64-bit integer data
	is compared with them exactly. A list of such may also start or end beyond
	the data's type, as with inf. Beside integers of 2^53 or more, those ends may
	be shown as the type's own. A list that cannot be compared exactly is refused.

*--y* _FILE_
	Give a histogram a second axis with these coordinates, and draw it as a
	shaded grid. *--bins* and *--range* may then have a value for each axis with
	a comma between them, and *--edges* two lists with a slash between them. In
	JSON, edges, underflow, overflow and nan each have a list for each axis.
	What lies outside both axes is in corners: a list for the underflow, overflow
	and nan of the first axis, each with those three of the second.

*--weights* _FILE_
	Make each bin the exact sum of its elements' weights, instead of a count.

*--out* _FILE_
	Save the result of a single _OP_ as .npy instead of printing it. For a
	histogram, this saves the counts.

# EXPRESSIONS

An expression has Python's syntax, and NumPy 2's types and values. Each argument
_VARIABLE_=_FILE_ gives it an array, from a file or an @_NAME_. One that no
expression uses is ignored. A _FILE_ with no variable is called x, and is the
only one that *--dtype* applies to. Its keys are variables too, even one called
x. Write ./a=b for a file with = in its name.

It has the arithmetic, comparison, bitwise and shift operators, and the words
and, or and not. The functions are where, abs, sign, square, power, sqrt,
minimum, maximum, clip, floor, ceil, trunc, rint, round, isnan, isinf, isfinite,
logical_and, logical_or, logical_xor, logical_not, exp, log, sin, cos, sinh,
cosh and tanh, and a cast named after each type, such as float32.

Dividing an integer by zero, or casting a float that is far out of range to an
integer, gives a defined value and a warning on standard error.

# OUTPUT

Floats are printed in the fewest digits that read back as the same float64, and
integers in full. In JSON, numbers that are not finite are the strings "nan",
"inf" and "-inf". Text leaves out the middle of more than 50 rows, 256 bins or 8
histograms, and says so.

A saved file appears whole or not at all, even if the command is interrupted.
On a file system without O_TMPFILE, such as NFS, SIGKILL can leave a hidden file
named .gpuoffloadctl-\* beside it.

Names, commands and file names cannot disturb your terminal. In text, messages
and metric labels, characters that are controls, are invisible or change the
direction of writing are shown as escapes, such as \\x1b and \\u202e, and a
backslash is doubled. JSON holds the original string.

# EXIT STATUS

The status is 0 for success, 1 for a failure and 2 for wrong usage. A failed
write to standard output is a failure. So is an unusable GPU, for status and
selftest; a case that differs or times out, for selftest; and a candidate that
changes a result, for tune.

# EXAMPLES

```
gpuoffloadctl reduce mean,std,histogram data.npy
gpuoffloadctl put table data.npy
gpuoffloadctl reduce max @table --axis 0
gpuoffloadctl reduce sum --expression 't * t' --where 't > 0' t=@table
```

# SEE ALSO

*gpuoffloadd*(8)

The manual is installed in share/doc/gpuoffload. There, command-line.md has more
examples and the file formats, numerics.md defines each result, expressions.md
defines expressions, and monitoring.md explains the status and the metrics.
