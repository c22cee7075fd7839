// Package schemas defines what crosses Tideline's bus: the group file, the
// subjects, and the data of every event. It is the package that subscribers
// import. Reading and validating group files is in package groupfile.
package schemas
