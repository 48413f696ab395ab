// Package datasets has the blocks that read and reshape rows: dataset, table, split and sheet.
package datasets
