"""The real writer, sealer and verifier over the few AWS calls that they make, kept in memory for speed."""

import bisect
import io
import threading
from collections import Counter, defaultdict

from botocore.exceptions import ClientError
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from wicketgate.audit import hours
from wicketgate.audit.store import Store
from wicketgate.audit.verifier import Verifier
from wicketgate.audit.writer import AuditWriter
from wicketgate.clients import Clients
from wicketgate.config import Config
from wicketgate.settings import Settings
from wicketgate_cli.local.stack import default_document
from wicketgate_sealer.sealer import Sealer

START = hours.epoch_of("2027-03-01T10:00")
SETTINGS = Settings(Config.parse(default_document()), {"audit_log": "t", "audit_seals": "b", "seal_key": "k"})
ENTRY = {"kind": "outcome", "action": "read", "actor": "cognito:agent", "outcome": "ok"}


def refusal(code, **headers):
    return ClientError({"Error": {"Code": code}, "ResponseMetadata": {"HTTPHeaders": headers}}, "operation")


class MemoryAws:
    def __init__(self, page_items):
        self.table = defaultdict(dict)
        self.objects = {}
        self.hidden = set()
        self.counts = Counter()
        self.before_write = lambda: None
        self._order = defaultdict(list)
        self._page_items = page_items
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._lock = threading.Lock()

    def count(self, what, number=1):
        with self._lock:
            self.counts[what] += number

    def put_item(self, Item, **options):
        self.before_write()
        self._put(Item, **options)
        return {}

    def _put(self, Item, ConditionExpression=None, **_):
        self.count("puts")
        pk, sk = Item["pk"]["S"], Item["sk"]["S"]
        with self._lock:
            if sk not in self.table[pk]:
                bisect.insort(self._order[pk], sk)
            elif ConditionExpression and self.table[pk][sk]["hash"] != Item["hash"]:
                raise refusal("ConditionalCheckFailedException")
            self.table[pk][sk] = Item

    def transact_write_items(self, TransactItems):
        self.before_write()
        for action in TransactItems:
            self._put(**action["Put"])

    def delete_item(self, Key, **_):
        del self.table[Key["pk"]["S"]][Key["sk"]["S"]]
        self._order[Key["pk"]["S"]].remove(Key["sk"]["S"])

    def query(self, ExpressionAttributeValues, ExclusiveStartKey=None, **_):
        pk = ExpressionAttributeValues[":pk"]["S"]
        keys = self._order.get(pk, [])
        start = bisect.bisect_left(keys, ExpressionAttributeValues.get(":first", {"S": ""})["S"])
        if ExclusiveStartKey:
            start = bisect.bisect_right(keys, ExclusiveStartKey)
        page = keys[start : start + self._page_items]
        self.count("queries")
        self.count("items", len(page))
        more = {"LastEvaluatedKey": page[-1]} if len(page) == self._page_items else {}
        return {"Items": [self.table[pk][sk] for sk in page]} | more

    def put_object(self, Key, Body, IfNoneMatch, **_):
        self.before_write()
        if Key in self.objects:
            raise refusal("PreconditionFailed")
        self.objects[Key] = Body
        self.hidden.discard(Key)

    def delete_object(self, Key, **_):
        del self.objects[Key]
        self.hidden.add(Key)

    def get_object(self, Key, **_):
        self.count("s3")
        if Key not in self.objects:
            raise refusal("NoSuchKey")
        return {"Body": io.BytesIO(self.objects[Key])}

    def head_object(self, Key, **_):
        self.count("s3")
        if Key not in self.objects:
            raise refusal("404", **({"x-amz-delete-marker": "true"} if Key in self.hidden else {}))

    def list_objects_v2(self, Prefix, MaxKeys, **_):
        self.count("s3")
        return {"Contents": [{"Key": key} for key in sorted(self.objects) if key.startswith(Prefix)][:MaxKeys]}

    def sign(self, Message, **_):
        return {"Signature": self._key.sign(Message, ec.ECDSA(hashes.SHA256()))}

    def get_public_key(self, **_):
        form = serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
        return {"PublicKey": self._key.public_key().public_bytes(*form)}


class MemoryClients(Clients):
    def __init__(self, memory, clock):
        super().__init__(clock)
        self.memory = memory

    def aws(self, service, timeouts=None):
        return self.memory


class Log:
    """A deployment's audit parts, on a clock that moves only when told to."""

    def __init__(self, page_items=4):
        self.now = START
        self.aws = MemoryAws(page_items)
        self.settings, self.clients = SETTINGS, MemoryClients(self.aws, lambda: self.now)
        self.store = Store(self.settings, self.clients)

    def writer(self):
        return AuditWriter(self.settings, self.clients)

    def seal(self, **options):
        return Sealer(self.settings, self.clients, **options).seal()

    def live(self, minutes, writers=2, records=1):
        """Each writer adds records, and the sealer runs, every five minutes."""
        team = [self.writer() for _ in range(writers)]
        for _ in range(minutes // 5):
            for writer in team * records:
                writer.write(ENTRY)
            self.now += 300
            self.seal()
        return self

    def verify(self, since=None, until=None):
        return verify(self.store, self.now, since, until)


def verify(store, now, since=None, until=None):
    verifier = Verifier(store, store.public_key, now)
    for hour in verifier.hours_within(since, until):
        verifier.check(hour)
    return verifier.report
