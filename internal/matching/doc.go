// Package matching reassigns a column's values, so that each row gets one
// that its group did not have. That makes false pairs with the same subjects and
// objects as some true ones.
package matching
