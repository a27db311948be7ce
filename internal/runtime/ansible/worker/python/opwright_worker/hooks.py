"""The table of all code of Ansible and its libraries that we replace, wrap or copy. After a change here, run `make digests`.

A name is a file, or a file and a definition in it. One that a release lacks is recorded as absent from that release.
"""

from __future__ import annotations


def within(file: str, names: str) -> list[str]:
    return [f"{file}:{name}" for name in names.split()]


LOADER = "ansible/plugins/loader.py"
ACTION = "ansible/plugins/action/__init__.py"
COLLECTION_FINDER = "ansible/utils/collection_loader/_collection_finder.py"
DATATAG = "ansible/module_utils/_internal/_datatag/__init__.py"
MODULE_UTILS = "ansible_collections/kubernetes/core/plugins/module_utils"

FOREIGN_PLUGINS = [
    *within(LOADER, "PluginLoader._load_module_source"),
    *within(COLLECTION_FINDER, "_AnsibleCollectionPkgLoaderBase.get_code"),
]
KUBECONFIG = within("kubernetes/config/kube_config.py", "KUBE_CONFIG_DEFAULT_LOCATION")

# A shortcut is off unless each of its names is as in one tested release of its package.
SHORTCUTS = {
    "imports": ["kubernetes/client/__init__.py", "kubernetes/client/api/__init__.py", "kubernetes/client/models/__init__.py"],
    "preload": [
        *within(LOADER, "init_plugin_loader _configure_collection_loader"),
        *within(LOADER, "PluginLoader._load_config_defs PluginLoader._load_module_source"),
        *KUBECONFIG,
    ],
    "modules": [
        *within(ACTION, "ActionBase._execute_module ActionBase._configure_module"),
        *within(ACTION, "ActionBase._is_pipelining_enabled ActionBase._low_level_execute_command"),
        *within("ansible/executor/module_common.py", "_BuiltModule"),
        *within("ansible/module_utils/basic.py", "_load_params"),
        *within("ansible/module_utils/common/warnings.py", "_global_warnings _global_deprecations"),
        *within("ansible/module_utils/_internal/_ansiballz/_loader.py", "_run_module _handle_exception"),
        f"{MODULE_UTILS}/ansiblemodule.py",
        *FOREIGN_PLUGINS,
        *KUBECONFIG,
    ],
    "calls": [
        *within("kubernetes/client/configuration.py", "Configuration.set_default Configuration.get_default_copy"),
        *within(f"{MODULE_UTILS}/k8s/client.py", "_pool cache create_api_client"),
        *within(f"{MODULE_UTILS}/common.py", "get_api_client"),
    ],
    "tempdirs": within(ACTION, "ActionBase._make_tmp_path ActionBase._remove_tmp_path"),
    "tasks": [
        *within("ansible/plugins/strategy/__init__.py", "StrategyBase._queue_task results_thread_main"),
        *within("ansible/executor/process/worker.py", "WorkerProcess.__init__ WorkerProcess.run WorkerProcess._run"),
        *within("ansible/executor/task_executor.py", "TaskExecutor.__init__"),
        *within("ansible/executor/task_queue_manager.py", "FinalQueue"),
        *within("ansible/plugins/lookup/__init__.py", "LookupBase.__init__"),
        *within("ansible/template/vars.py", "AnsibleJ2Vars.__getitem__"),
        *within(LOADER, "Jinja2Loader._ensure_non_collection_wrappers"),
        *FOREIGN_PLUGINS,
    ],
    "caches": [
        *within("ansible/parsing/dataloader.py", "DataLoader.load DataLoader.get_real_file DataLoader._get_file_contents"),
        *within("ansible/_internal/_templating/_jinja_bits.py", "_TemplateCompileContext"),
        *within("jinja2/environment.py", "Environment.compile Environment.compile_expression"),
        *within("jinja2/nodes.py", "_FilterTestCommon.as_const"),
    ],
    "copies": [
        *within("ansible/template/__init__.py", "Templar.template Templar.is_possibly_template is_possibly_template"),
        *within("ansible/parsing/yaml/objects.py", "AnsibleBaseYAMLObject AnsibleMapping AnsibleSequence AnsibleUnicode"),
        *within("ansible/utils/unsafe_proxy.py", "AnsibleUnsafeText"),
        *within(DATATAG, "_AnsibleTaggedDict _AnsibleTaggedInt _AnsibleTaggedList _AnsibleTaggedStr"),
    ],
    "plugins": [
        *within(LOADER, "PluginLoader._clear_caches PluginLoader._get_package_paths PluginLoader.find_plugin_with_context"),
        *within(LOADER, "Jinja2Loader.get_with_context"),
        *within(COLLECTION_FINDER, "AnsibleCollectionRef.is_valid_fqcr"),
    ],
}

# The callbacks set these hooks in every run, warm or not. They protect secrets and the operator, so they are never off.
# They only wrap, and so stay on with a warning if the source differs. If a function is gone, the operator does not start.
GUARDS = {
    "secrets": [
        *within("ansible/plugins/callback/__init__.py", "CallbackBase._dump_results CallbackBase._get_item_label"),
        *within("jinja2/runtime.py", "Context.resolve_or_missing"),
    ],
    "hostvars": [
        *within("ansible/template/__init__.py", "Templar.do_template"),
        *within("ansible/vars/hostvars.py", "HostVars.raw_get"),
    ],
}

HOOKS = SHORTCUTS | GUARDS
