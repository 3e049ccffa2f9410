"""seerdb's server, which speaks Oracle's wire protocol over PostgreSQL, fitted to node-oracledb and to our SQL."""

import dataclasses
import re

from seerdb.common import tns
from seerdb.server import handshake, launcher, session
from seerdb.server.backends import postgres

# It takes node-oracledb's offer of network encryption for that of sqlplus.
session.is_ano_negotiation = lambda body: body[:4] == b'\xde\xad\xbe\xef'

# node-oracledb expects the database's time zone in this reply.
type_reply = handshake.build_dty_type_reply
UTC = bytes.fromhex('800000003c3c3c80000000')
handshake.build_dty_type_reply = lambda version: type_reply(version)[:1] + UTC + type_reply(version)[1:]

# It asks for the chunk size of each temporary LOB. seerdb's reply has none, which the driver reports as NJS-103.
# The reply to a request for its length has the right shape.
parse_lob_call = session.parse_lobops_request


def with_chunk_size(body):
    request = parse_lob_call(body)
    if request.kind != 'ack':
        return request
    locator = len(request.locator).to_bytes(2, 'big') + request.locator
    return dataclasses.replace(request, kind='get_length', locator=locator)


session.parse_lobops_request = with_chunk_size

# The driver declares a large size for an NCLOB. seerdb would look for its locator last, among the long values.
decode_bind = tns.decode_oac_fields
CLOB = 112


def with_short_lobs(data):
    data_type, size, *rest = decode_bind(data)
    return (data_type, min(size, 4000) if data_type == CLOB else size, *rest)


tns.decode_oac_fields = with_short_lobs

# After a failed statement the driver cancels its cursor, in a piggyback that seerdb lacks. Closing one has the same shape.
skip_piggybacks = session._skip_piggybacks
CANCEL_CURSORS, CLOSE_CURSORS = bytes([17, 120]), bytes([17, 105])


def with_cancelled_cursors(body, *rest):
    body = skip_piggybacks(body, *rest)
    return skip_piggybacks(CLOSE_CURSORS + body[2:], *rest) if body.startswith(CANCEL_CURSORS) else body


session._skip_piggybacks = with_cancelled_cursors

# These need PostgreSQL 16 and a later orafce than Debian's.
postgres._HELPER_FUNCTIONS_DDL = postgres._HELPER_FUNCTIONS_DDL.replace('$1 IS JSON', 'true')
postgres._ORAFCE_SESSION_SETTINGS = postgres._ORAFCE_SESSION_SETTINGS.replace(
    postgres._ORAFCE_SESSION_SETTINGS_BASE, 'SELECT 1'
)

REWRITES = [
    # It does not fold quoted names: "T" and T are two tables there.
    (r'"([A-Z][A-Z0-9_]*)"', r'\1'),
    # What its dictionary and its packages lack.
    (r" AND dropped = 'NO'.*'IOT'\) = 'IOT'", ''),
    (r't\.iot_type|t\.num_rows( \* t\.avg_row_len)?|c\.collation|data_object_id', 'NULL'),
    (r'c\.default_length', 'LENGTH(c.data_default)'),
    (r" OR c\.user_generated = 'YES'|, c\.internal_column_id", ''),
    (r"(?s)CASE WHEN EXISTS \(SELECT 1 FROM all_policies.* END", "'YES'"),
    (r'^GRANT EXECUTE ON SYS\.DBMS_LOCK.*', 'BEGIN NULL; END;'),
    (r'SYS\.DBMS_LOCK\.REQUEST\([^)]*\)', '0'),
    (r'(?s)^SELECT policy_name FROM all_policies.*', 'SELECT :1, :2 FROM DUAL WHERE 1 = 0'),
    # What PostgreSQL spells otherwise.
    (r'( MODE| FOR UPDATE| FOR UPDATE OF t)(?:\.\S+)? WAIT \d+', r'\1'),
    (r'SYS_EXTRACT_UTC\(([\w.]+)\)', r"timezone('UTC', CAST(\1 AS timestamptz))"),
    (r'\n\) WHERE 1 = 0$', '\n) q WHERE 1 = 0'),
    (r"TO_TIMESTAMP_TZ\((:\d+|'[^']*'), 'SYYYY[^']*'\)", r'CAST(\1 AS timestamptz)'),
    (r"TO_TIMESTAMP\((:\d+|'[^']*'), 'SYYYY[^']*'\)", r'CAST(\1 AS TIMESTAMP)'),
    (r'CHARTOROWID\(', '('),
    # There, a MERGE by ROWID that names DUAL once matches nothing, whoever sends it.
    (r'^MERGE .*', lambda m: m[0].replace(' FROM DUAL', '')),
    (r'(?<=^MERGE INTO )(.*UPDATE SET )(.*)', lambda m: m[1] + re.sub(r'(^|, )t\.', r'\1', m[2])),
]


def take_locks(backend, sql):
    """A wait's limit becomes PostgreSQL's lock_timeout, and a lock of DBMS_LOCK an advisory one."""
    if wait := re.search(r'(?: WAIT|timeout =>) (\d+)', sql):
        # seerdb ends a transaction that has no id after each statement, which would free its locks.
        backend._conn.execute(f"SET LOCAL lock_timeout = '{wait[1]}s'; SELECT pg_current_xact_id()")
    if lock := re.search(r'DBMS_LOCK\.REQUEST\(id => (\d+), lockmode => (\d)', sql):
        backend.execute(f"SELECT COUNT(*) FROM pg_advisory_xact_lock{'_shared' if lock[2] == '4' else ''}({lock[1]})")


def rewriting(execute):
    def run(self, sql, *rest):
        take_locks(self, sql)
        for pattern, replacement in REWRITES:
            sql = re.sub(pattern, replacement, sql)
        # Its dictionary fails when another session drops any table meanwhile.
        for tries_left in reversed(range(5 if re.match(r'(?s)SELECT .*FROM all_', sql) else 1)):
            try:
                return execute(self, sql, *rest)
            except Exception as error:
                print('Failed:', sql[:500], '=>', error, flush=True)
                if tries_left == 0:
                    raise

    return run


for name in ('execute', 'execute_many'):
    setattr(postgres.PostgresBackend, name, rewriting(getattr(postgres.PostgresBackend, name)))

launcher.main()
