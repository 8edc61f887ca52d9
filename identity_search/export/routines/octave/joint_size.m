function shape = joint_size(varargin)
    % The size that arrays of these sizes broadcast to.
    shape = ones(1, max([2, cellfun(@numel, varargin)]));
    for at = 1:numel(varargin)
        own = find(varargin{at} ~= 1);
        shape(own) = varargin{at}(own);
    end
end
