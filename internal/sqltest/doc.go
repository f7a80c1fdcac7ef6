// Package sqltest holds the tests that run SQL from end to end, through the
// client, and compare its answers with those of outside authorities: the
// sqllogictest corpus and a PostgreSQL server.
package sqltest
