"""A real EVM, py-evm through eth-tester, behind a loopback JSON-RPC server."""

import sys
import threading

from tests.support.endpoints import Endpoint

# These lift the limit, on which other tests of the same process rely.
_depth = sys.getrecursionlimit()
try:
    from eth.vm.forks import CancunVM
    from eth_tester import EthereumTester, PyEVMBackend
    from eth_tester.exceptions import TransactionNotFound
    from eth_utils import ValidationError
finally:
    sys.setrecursionlimit(_depth)

COIN = 10**18
PAYEE = "0x5aAeb6053F3E94C9b9A09f33669435E7Ef1BeAed"


class EvmNode(Endpoint):
    def __init__(self):
        super().__init__()
        self.evm = EthereumTester(PyEVMBackend(vm_configuration=((0, CancunVM),)))
        self.chain_id = self.evm.backend.chain.chain_id
        self.gas_price = 2 * 10**9
        self.received = []  # each raw transaction, accepted or not
        self.before = self.after = lambda method: None  # may return "hang up", or the words of a refusal
        self._lock = threading.Lock()

    def settings(self, **more):
        return {"rpc_url": self.url, "chain_id": self.chain_id, **more}

    def fund(self, address, coins):
        bank = self.evm.get_accounts()[0]
        self.evm.send_transaction({"from": bank, "to": address, "value": coins * COIN, "gas": 21_000})

    def answer(self, path, authorization, body):
        method, answer = body["method"], {"jsonrpc": "2.0", "id": body["id"]}
        assert body["jsonrpc"] == "2.0"
        with self._lock:
            try:
                if not (fault := self.before(method)):
                    answer["result"] = self._result(method, *body["params"])
                    fault = self.after(method)
            except ValidationError as error:
                fault = str(error)
        if fault and fault != "hang up":
            answer["error"] = {"code": -32000, "message": fault}
        return None if fault == "hang up" else (200, answer)

    def _result(self, method, *params):
        evm = self.evm
        try:
            match method, params:
                case "eth_chainId", ():
                    return hex(self.chain_id)
                case "eth_gasPrice", ():
                    return hex(self.gas_price)
                case "eth_getBalance", (address, block):
                    return hex(evm.get_balance(address, block))
                case "eth_getTransactionCount", (address, block):
                    return hex(evm.get_nonce(address, block))
                case "eth_estimateGas", (draft,):
                    return hex(evm.estimate_gas(draft | {"value": int(draft["value"], 16)}))
                case "eth_sendRawTransaction", (raw,):
                    self.received.append(raw)
                    return evm.send_raw_transaction(raw)
                case "eth_getTransactionByHash", (name,):
                    return {"hash": evm.get_transaction_by_hash(name)["hash"]}
                case "eth_getTransactionReceipt", (name,):
                    return {"status": hex(evm.get_transaction_receipt(name)["status"])}
        except TransactionNotFound:
            return None
        raise ValidationError(f"the method {method} does not exist")
