// Package dataset streams records from JSON Lines, JSON, XML, CSV, TSV and plain text files, which may be
// compressed (.gz, .zst), and from Parquet.
//
// It reads files as people save them, and gives either the result of the clean file or an [*Error] that
// names the file, the line and the cause.
//
// All formats: text is UTF-8, or UTF-16 with a byte-order mark. Blank rows are skipped. Column names lose
// surrounding space, and take the spelling of [Options.Columns] where they differ from it only in case.
// A row may take [MaxRowBytes].
//
// JSON: a file holds objects, either in one array or one after another. A whole number that a float64
// cannot hold exactly is kept as a string. With [Options.Records], the rows are objects inside those, and each
// also has the members of the objects around it. If that would repeat a name, the outer one gains "outer_".
//
// XML: the rows are the root's children, or the elements that [Options.Records] names. Their attributes and
// children are the columns, with the attributes of the elements around them. An element is its text, or if it
// has attributes or children an object of those and "text". A name that is repeated gives a list.
//
// Parquet: lists, structs and maps are read as in JSON, and dates and timestamps as ISO 8601 text in UTC.
// NaN is nil. A column of another logical type, such as decimals, is an error only if it is wanted.
//
// Plain text: each line (txt), or each run of lines between blank ones (paragraphs), is a row with the
// column "text", less the space around it.
//
// CSV and TSV: the separator is a comma, semicolon, tab or bar. Titles above the header and columns with no
// name are skipped. An empty cell is nil. A column holds numbers only if its cells in the first 1000 rows
// all print back as they were written, so "007" and "3.10" stay text; likewise for true and false. A list
// in a cell is written as in JSON, Python or NumPy.
package dataset
