#include "analysis/totals/hosts.h"

bool profi_hosts_add(profi_hosts *hosts, const profi_note *note)
{
    if (note->kind != PROFI_KIND_OUTLIVING)
        return true;
    const profi_path *path = ((const profi_outliving *)note)->path;
    const profi_path *host = ((const profi_outliving *)note)->host;
    if (path->name && !host->parent)
        return profi_map_put(&hosts->independent_names, path->name->id, (void *)host);
    if (!path->name || !path->parent->helpers || host->id >= profi_hosts_find(hosts, path)->id)
        return true;
    return profi_map_put(&hosts->by_path, path->id, (void *)host);
}

const profi_path *profi_hosts_find(const profi_hosts *hosts, const profi_path *path)
{
    const profi_path *host = profi_map_get(&hosts->independent_names, path->name->id);
    host = host ? host : profi_map_get(&hosts->by_path, path->id);
    return host ? host : path->parent->parent;
}

void profi_hosts_free(profi_hosts *hosts)
{
    profi_map_free(&hosts->by_path, NULL);
    profi_map_free(&hosts->independent_names, NULL);
}
